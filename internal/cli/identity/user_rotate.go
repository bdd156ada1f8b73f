package identity

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/inventory"
)

type rotatedUser struct {
	inventory.RotatedUser
	SecretKey string `json:"secretKey,omitempty"`
}

func userRotateCommand(env *kit.Env) *cobra.Command {
	var options userSecretOptions
	command := &cobra.Command{
		Use:   "rotate NAME",
		Short: "Replace a user's secret, and end its sessions",
		Long: `Replace a user's secret, and end its sessions. The old secret stops working at once.

The user's status, policies and keys stay. The command names the keys that still work, since whoever had the
old secret may have made them.`,
		Example: `  rcadm user rotate alice
  rcadm user rotate spark -o dotenv --out spark.env
  rcadm user rotate invoices --keys-only`,
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(kit.UserNames, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			err := rotateUser(ctx, env, admin, args[0], options)
			options.destination.Finish(err)
			return err
		}),
	}
	options.declare(env, command)
	return command
}

func rotateUser(ctx context.Context, env *kit.Env, admin *client.Client, name string, options userSecretOptions) error {
	secret, err := options.secret(env.Input)
	if err != nil {
		return err
	}
	if _, err := options.open(ctx, admin, name); err != nil {
		return err
	}
	var rotated inventory.RotatedUser
	generated := secret == "" && !options.keysOnly
	delivery := kit.Delivery[rotatedUser]{
		To: options.destination, Generated: generated,
		Result: func(withSecrets bool) rotatedUser {
			isShown := withSecrets && (generated || options.destination.IsFile())
			return rotatedUser{rotated, kit.SecretIf(isShown, rotated.SecretKey)}
		},
		Show: func(shown rotatedUser) {
			env.UI.Done(true, "Replaced the secret of the user %s.", name)
			showUserSecret(env.UI, nil, shown.SecretKey)
		},
	}
	wanted := client.NewSecret{User: name, SecretKey: secret, Prepare: func(user iam.User) error {
		if options.keysOnly && admin.SignsAs(ctx, name) {
			return iam.Errorf(iam.InvalidInput, "%s is the caller, and would be locked out", name)
		}
		rotated.User = user
		delivery.Credentials = userCredentials(name, user.SecretKey, true)
		return delivery.Prepare(ctx)
	}}
	rotated, rotateErr := inventory.RotateUser(ctx, admin, wanted, env.Now())
	if !rotated.Changed {
		return rotateErr
	}
	kit.ForgetSessions(env.UI)
	err = delivery.Deliver(context.WithoutCancel(ctx))
	if err != nil && generated && !options.destination.Delivered {
		return iam.AsError(err).WithHint("The old secret has ended, and the new one is lost. Run this again.")
	}
	if rotateErr == nil {
		showContainment(env.UI, rotated)
	}
	return cmp.Or(err, rotateErr)
}

func showContainment(out *ui.Printer, rotated inventory.RotatedUser) {
	out.Note("Ended the sessions of %s.", rotated.Name)
	for _, warning := range rotated.Warnings {
		out.Warn("%s", warning)
	}
	if len(rotated.WorkingKeys) == 0 {
		return
	}
	out.Note("Still working for %s: %s. Stop them with: %s", rotated.Name,
		phrase.Count(len(rotated.WorkingKeys), "key"), shell.Command("service-account disable", rotated.WorkingKeys))
}
