package identity

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/timespec"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

type keyRotateOptions struct {
	oldKey      string
	grace       time.Duration
	policy      kit.PolicyOptions
	expiry      *timespec.Expiry
	destination *kit.Destination
}

type successorKey struct {
	changedKey
	// Replaces is the old access key.
	Replaces string `json:"replaces"`
}

func keyRotateCommand(env *kit.Env) *cobra.Command {
	options := keyRotateOptions{grace: time.Hour}
	command := &cobra.Command{
		Use:   "rotate KEY",
		Short: "Replace a key with a new one, and let the old one run out",
		Long: `Replace a key with a new one that has the same user, policy, name and expiry, unless flags give
it another policy or expiry.

The new key is made, checked by signing in, and printed or saved. Only then is the old key's life cut to the
grace period. If any step fails, the old key keeps working. If a run with --out is killed, the next one finishes
or undoes it, going by the key in the file.`,
		Example:           `  rcadm service-account rotate "$OLD_KEY" --grace 1h --expiry 90d -o dotenv --out etl.env`,
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(kit.AccessKeys, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			options.oldKey = args[0]
			err := rotateKey(ctx, env, admin, options)
			options.destination.Finish(err)
			return err
		}),
	}
	flags := command.Flags()
	kit.DurationFlag(flags, &options.grace, "grace", "how long the old key lives on; 0 removes it (default 1h)")
	options.policy.Declare(command, "the new key")
	kit.ExpiryFlag(flags, &options.expiry)
	options.destination = kit.DestinationFlags(env, command)
	return command
}

func rotateKey(ctx context.Context, env *kit.Env, admin *client.Client, options keyRotateOptions) (err error) {
	rotation := client.Rotation{Grace: options.grace, PolicyAsWritten: options.policy.SuitsServer()}
	if !options.policy.SuitsServer() {
		if rotation.Policy, err = options.policy.Document(ctx, env.Input, admin); err != nil {
			return err
		}
	}
	to := options.destination
	if err := to.Reserve(ctx, admin); err != nil {
		return err
	}
	ctx, end := admin.BeginRotation(ctx, options.oldKey)
	defer end()
	if options.policy.SuitsServer() {
		// It asks which server this is, which need not hold up the other reads.
		if rotation.Policy, err = options.policy.Document(ctx, env.Input, admin); err != nil {
			return err
		}
	}
	if to.IsFile() {
		// The key may be gone already. If it is missing for another reason, the rotation says so.
		old, _ := admin.ServiceAccount(ctx, options.oldKey)
		saved, err := to.Open(kit.KeyOwner(old))
		if err != nil {
			return err
		}
		if done, err := resolveKilledRotation(ctx, env, admin, options, saved); done || err != nil {
			return err
		}
		if to.Target().HoldsRenamed(options.oldKey) {
			return iam.Errorf(iam.InvalidInput, "%s holds %s or its secret under a variable of another name",
				to.Target().Path, options.oldKey).WithHint("Repeat the --out-key flags with which it was written.")
		}
		rotation.OldSecret = kit.SecretIf(saved.Held.AccessKey == options.oldKey, saved.Held.SecretKey)
	}

	var delivery kit.Delivery[successorKey]
	rotation.Expiration, rotation.NeverExpire = expirationOf(options.expiry, env.Now())
	rotation.Prepare = func(old, successor iam.ServiceAccount) error {
		if _, err := to.Open(kit.KeyOwner(old)); err != nil {
			return err
		}
		delivery = successorDelivery(env.UI, options, successor)
		return delivery.Prepare(ctx)
	}
	rotation.Save = func(successor iam.ServiceAccount) error {
		// Once the file has the successor it stays, even if nothing can be printed.
		if err := delivery.Deliver(context.WithoutCancel(ctx)); err != nil && !to.Saved {
			return iam.AsError(err).WithHint("Any credentials that were printed have been withdrawn.")
		}
		if options.expiry == nil && successor.Expiration != nil {
			env.UI.Note("The successor keeps the old expiry, %s; --expiry gives another.",
				successor.Expiration.Format(time.RFC3339))
		}
		return nil
	}
	oldEnds, err := admin.RotateServiceAccount(ctx, options.oldKey, rotation)
	if err == nil {
		options.policy.WarnOfMisreading(ctx, env.UI, admin, rotation.Policy)
		showRetirement(env, options.oldKey, oldEnds)
	}
	return err
}

// resolveKilledRotation goes by the key in the file. A successor that never reached it is removed, and the key that
// it replaced is retired. The command is done if that was the key to rotate.
func resolveKilledRotation(
	ctx context.Context, env *kit.Env, admin *client.Client, options keyRotateOptions, saved kit.Saved,
) (done bool, err error) {
	to, staged := options.destination, saved.Staged
	if staged.Replaces == "" || staged.Replaces == staged.AccessKey || staged.AccessKey != saved.Held.AccessKey {
		_, err := to.RemoveOrphan(ctx, saved)
		return false, err
	}
	if works, err := to.Works(ctx, saved.Held); !works {
		return false, err
	}
	oldEnds, err := admin.FinishRotation(ctx, staged.Replaces, options.grace)
	if err != nil {
		return false, err
	}
	to.Resume()
	env.UI.Note("An interrupted run had saved %s, the successor of %s.", staged.AccessKey, staged.Replaces)
	showRetirement(env, staged.Replaces, oldEnds)
	if staged.Replaces != options.oldKey || !env.PrintsResult() {
		return staged.Replaces == options.oldKey, nil
	}
	successor, err := admin.ServiceAccount(ctx, staged.AccessKey)
	if err != nil {
		return true, err
	}
	delivery := successorDelivery(env.UI, options, successor)
	result := delivery.Result(false)
	return true, env.UI.Print(ctx, result, func() { delivery.Show(result) })
}

func successorDelivery(out *ui.Printer, options keyRotateOptions, key iam.ServiceAccount) kit.Delivery[successorKey] {
	credentials := keyCredentials(key, true)
	credentials.Replaces = options.oldKey
	return kit.Delivery[successorKey]{
		To: options.destination, Credentials: credentials, Generated: true,
		Result: func(withSecrets bool) successorKey {
			return successorKey{newKeyResult(key, withSecrets), options.oldKey}
		},
		Show: func(successor successorKey) {
			out.Done(true, "Created the successor of %s.", options.oldKey)
			showNewKey(out, successor.changedKey)
		},
	}
}

func showRetirement(env *kit.Env, oldKey string, ends *time.Time) {
	switch {
	case ends == nil:
		env.UI.Note("Removed the old key %s.", oldKey)
	case ends.Before(env.Now()):
		env.UI.Note("The old key %s had already ended.", oldKey)
	default:
		env.UI.Note("The old key %s works until %s.", oldKey, ends.Format(time.RFC3339))
	}
}
