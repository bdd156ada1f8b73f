package identity

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/internal/timespec"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

type keyCreateOptions struct {
	key         client.NewServiceAccount
	policy      kit.PolicyOptions
	secretFile  string
	expiry      *timespec.Expiry
	destination *kit.Destination
	ifNotExists bool
}

func keyCreateCommand(env *kit.Env) *cobra.Command {
	var options keyCreateOptions
	command := &cobra.Command{
		Use:   "create",
		Short: "Create a key, and print its secret once",
		Long: `Create a key for a user, or for the caller.

The key has its user's rights, as they are at each request. --grant and --policy narrow them, and add none.`,
		Example: `  rcadm service-account create --target-user alice --name ci --expiry 30d --json
  rcadm service-account create --user alice --name backup --grant ro:ledger
  rcadm service-account create --user spark --name etl --policy etl.json -o k8s --out etl.yaml`,
		Args: kit.Takes(0, 0),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, _ []string) error {
			err := createKey(ctx, env, admin, options)
			options.destination.Finish(err)
			return err
		}),
	}
	flags := command.Flags()
	kit.FlagAlias(flags, "target-user", "user")
	kit.TextFlag(flags, &options.key.TargetUser, "target-user",
		"the `USER` who owns the key (default: the caller); also --user")
	flags.StringVar(&options.key.Name, "name", "", "a short label")
	flags.StringVar(&options.key.Description, "description", "", "what the key is for")
	options.policy.Declare(command, "the key")
	kit.ExpiryFlag(flags, &options.expiry)
	kit.TextFlag(flags, &options.key.AccessKey, "access-key", "the access `KEY` (default: generated)")
	kit.TextFlag(flags, &options.secretFile, "secret-file", "read the secret from this `FILE` (default: generated)")
	flags.BoolVar(&options.ifNotExists, "if-not-exists", false,
		"succeed, and change nothing, if the user has a key with this --name or --access-key")
	options.destination = kit.DestinationFlags(env, command)
	return command
}

func createKey(ctx context.Context, env *kit.Env, admin *client.Client, options keyCreateOptions) (err error) {
	wanted := options.key
	makePolicy := func(ctx context.Context) (*policy.Document, error) {
		return options.policy.Document(ctx, env.Input, admin)
	}
	if options.policy.SuitsServer() && !options.ifNotExists {
		wanted.MakePolicy = makePolicy // It asks which server this is, which need not hold up the other reads.
	} else if wanted.Policy, err = makePolicy(ctx); err != nil {
		return err
	}
	if wanted.SecretKey, err = env.Input.Secret("secret", options.secretFile); err != nil {
		return err
	}
	if options.ifNotExists && wanted.Name == "" && wanted.AccessKey == "" {
		return iam.Errorf(iam.InvalidInput, "--if-not-exists needs --name or --access-key, to know the key again")
	}
	to := options.destination
	if err := to.Reserve(ctx, admin); err != nil {
		return err
	}
	wanted.Expiration, _ = expirationOf(options.expiry, env.Now())
	if options.ifNotExists {
		if done, err := reportExistingKey(ctx, env, admin, to, wanted); done || err != nil {
			return err
		}
	}

	generated := wanted.SecretKey == ""
	var delivery kit.Delivery[changedKey]
	wanted.Prepare = func(key iam.ServiceAccount) error {
		saved, err := to.Open(kit.KeyOwner(key))
		if err != nil {
			return err
		}
		if _, err := to.RemoveOrphan(ctx, saved); err != nil {
			return err
		}
		delivery = newKeyDelivery(env.UI, to, key, generated)
		return delivery.Prepare(ctx)
	}
	key, err := admin.CreateServiceAccount(ctx, wanted)
	if err != nil {
		return err
	}

	// The key exists, so its secret must be delivered even if the command has been interrupted.
	ctx = context.WithoutCancel(ctx)
	options.policy.WarnOfMisreading(ctx, env.UI, admin, key.Policy)
	err = delivery.Deliver(ctx)
	if err != nil && generated && !to.Delivered {
		return kit.Withdrawn(err, admin.RemoveServiceAccount(ctx, key.AccessKey), "service-account", key.AccessKey)
	}
	return err
}

func newKeyDelivery(
	out *ui.Printer, to *kit.Destination, key iam.ServiceAccount, generated bool,
) kit.Delivery[changedKey] {
	return kit.Delivery[changedKey]{
		To: to, Credentials: keyCredentials(key, generated), Generated: generated,
		Result: func(withSecrets bool) changedKey { return newKeyResult(key, withSecrets) },
		Show: func(created changedKey) {
			out.Done(true, "Created a key for %s.", key.ParentUser)
			if generated {
				showNewKey(out, created)
			} else {
				out.Fields(keyFields(out, key)...)
			}
		},
	}
}

func newKeyResult(key iam.ServiceAccount, withSecret bool) changedKey {
	return changedKey{ServiceAccount: key, SecretKey: kit.SecretIf(withSecret, key.SecretKey), Changed: true}
}

func keyCredentials(key iam.ServiceAccount, generated bool) secretfile.Credentials {
	return secretfile.Credentials{
		AccessKey: key.AccessKey, SecretKey: key.SecretKey, Expiration: key.Expiration, OnlyCopy: generated,
	}
}

// showNewKey shows a key with its secret, which is empty if it went to a file.
func showNewKey(out *ui.Printer, key changedKey) {
	out.Fields(append(keyFields(out, key.ServiceAccount), kit.SecretField("Secret key", key.SecretKey))...)
	if key.SecretKey != "" {
		out.Note(shownOnce)
	}
}
