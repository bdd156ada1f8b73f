package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/internal/timespec"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

type successorKey struct {
	changedKey
	// Replaces is the old access key.
	Replaces string `json:"replaces"`
}

func (a *app) keyRotateCommand() *cobra.Command {
	rotation := client.Rotation{Grace: time.Hour}
	var expiry *timespec.Expiry
	command := &cobra.Command{
		Use:   "rotate KEY",
		Short: "Replace a key with a new one, and let the old one run out",
		Long: `Replace a key with a new one that has the same user, policy, name and expiry.

The new key is made, seen to sign in, and printed or saved. Only then is the old key's life cut to the grace period.
Whatever fails, the old key keeps working.`,
		Example: `  rcadm service-account rotate "$OLD_KEY" --grace 1h --expiry 90d -o dotenv --out etl.env`,
		Args:    takes(1, 1),

		ValidArgsFunction: a.completeArguments(accessKeys, nil),
	}
	durationFlag(command.Flags(), &rotation.Grace, "grace", "how long the old key lives on; 0 removes it (default 1h)")
	expiryFlag(command.Flags(), &expiry)
	output := a.credentialOutput(command)

	command.RunE = a.withClient(func(ctx context.Context, admin *client.Client, args []string) error {
		old := args[0]
		if err := output.reserve(secretfile.Credentials{}); err != nil {
			return err
		}
		if expiry != nil {
			rotation.Expiration = expiry.Time(time.Now())
			rotation.NeverExpire = rotation.Expiration == nil
		}
		surviveClosedPipes()
		rotation.Save = func(key iam.ServiceAccount) error {
			ctx := context.WithoutCancel(ctx)
			handover := delivery[successorKey]{
				credentials: a.keyCredentials(admin, key),
				result: func(withSecrets bool) successorKey {
					return successorKey{changedKey{key, secretIf(withSecrets, key.SecretKey), true}, old}
				},
				show: func(successor successorKey) {
					a.ui.Done(true, "Created the successor of %s.", old)
					a.showNewKey(key, successor.SecretKey)
				},
			}
			if discarded(ctx, output, handover) {
				return iam.Errorf(iam.InvalidInput, "its secret would be lost: %s", whyDiscarded).WithHint("Print .secretKey, or pass --out FILE.")
			}
			if err := deliver(ctx, output, handover); err != nil && !output.saved {
				return iam.AsError(err).WithHint("Any credentials that were printed have been withdrawn.")
			}
			if expiry == nil && key.Expiration != nil {
				a.ui.Note("The successor keeps the old expiry, %s; --expiry gives another.", key.Expiration.Format(time.RFC3339))
			}
			return nil
		}
		oldEnds, err := admin.RotateServiceAccount(ctx, old, rotation)
		switch {
		case err != nil:
		case oldEnds == nil:
			a.ui.Note("Removed the old key %s.", old)
		case oldEnds.Before(time.Now()):
			a.ui.Note("The old key %s had already ended.", old)
		default:
			a.ui.Note("The old key %s works until %s.", old, oldEnds.Format(time.RFC3339))
		}
		return err
	})
	return command
}
