package identity

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/renewal"
	"github.com/rcadm/rcadm/internal/timespec"
	"github.com/rcadm/rcadm/pkg/client"
)

type keyUpdateOptions struct {
	accessKey  string
	update     client.KeyUpdate
	policy     kit.PolicyOptions
	secretFile string
	expiry     *timespec.Expiry
}

func keyUpdateCommand(env *kit.Env) *cobra.Command {
	var options keyUpdateOptions
	command := &cobra.Command{
		Use:   "update KEY",
		Short: "Change a key, and keep its policy and all else that is not named",
		Example: `  rcadm service-account update alice-ci --expiry 90d
  rcadm service-account update alice-ci --policy read-only.json`,
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(kit.AccessKeys, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			options.accessKey = args[0]
			return updateKey(ctx, env, admin, options)
		}),
	}
	flags := command.Flags()
	labelFlag(flags, &options.update.Name, "name", "a new `LABEL`")
	labelFlag(flags, &options.update.Description, "description", "a new description, as `TEXT`")
	options.policy.Declare(command, "the key")
	flags.BoolVar(&options.update.InheritPolicy, "inherit-policy", false,
		"drop the key's policy, and so give it all of its user's rights")
	kit.ExpiryFlag(flags, &options.expiry)
	kit.TextFlag(flags, &options.secretFile, "secret-file", "read a new secret from this `FILE`")
	command.MarkFlagsOneRequired("name", "description", "policy", "grant", "inherit-policy", "expiry", "secret-file")
	command.MarkFlagsMutuallyExclusive("policy", "inherit-policy")
	command.MarkFlagsMutuallyExclusive("grant", "inherit-policy")
	return command
}

// labelFlag declares a flag whose empty value differs from its absence, which leaves the target nil.
func labelFlag(flags *pflag.FlagSet, target **string, name, usage string) {
	flags.Func(name, usage, func(text string) error {
		*target = &text
		return nil
	})
}

func updateKey(ctx context.Context, env *kit.Env, admin *client.Client, options keyUpdateOptions) (err error) {
	update := options.update
	update.PolicyAsWritten = options.policy.SuitsServer()
	if update.SecretKey, err = env.Input.Secret("secret", options.secretFile); err != nil {
		return err
	}
	if options.policy.SuitsServer() {
		// It asks which server this is, which need not hold up the other reads.
		var end func()
		ctx, end = admin.BeginKeyUpdate(ctx, options.accessKey)
		defer end()
	}
	if update.Policy, err = options.policy.Document(ctx, env.Input, admin); err != nil {
		return err
	}
	update.Expiration, update.NeverExpire = expirationOf(options.expiry, env.Now())
	key, changed, err := admin.UpdateServiceAccount(ctx, options.accessKey, update)
	if err != nil {
		return err
	}
	options.policy.WarnOfMisreading(ctx, env.UI, admin, update.Policy)
	lifetime, _ := renewal.Lifetime(key.Description)
	if options.expiry != nil && lifetime > 0 {
		env.UI.Note("Unless it is given --expiry, onboard lets this key and its renewals live for at most %s.",
			timespec.Approximate(lifetime))
	}
	return env.UI.Print(ctx, changedKey{ServiceAccount: key, Changed: changed}, func() {
		if changed {
			env.UI.Done(true, "Updated the key %s.", key.AccessKey)
		} else {
			env.UI.Done(false, "The key %s already has those settings.", key.AccessKey)
		}
	})
}
