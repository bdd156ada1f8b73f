package identity

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

type userAddOptions struct {
	user client.NewUser
	userSecretOptions
}

type addedUser struct {
	client.AddedUser
	SecretKey string `json:"secretKey,omitempty"`
}

func userAddCommand(env *kit.Env) *cobra.Command {
	var options userAddOptions
	command := &cobra.Command{
		Use:   "add NAME [SECRET]",
		Short: "Add a user, or replace its secret",
		Long: `Add a user. Without a secret, one is generated and printed once.

If the user exists, a given secret replaces the old one, and its status, policies and keys stay.
If it exists and no secret is given, nothing changes and the exit code is 6.

--if-not-exists also finishes a run that was cut short. It adds no policy or group to a user that is disabled,
has a policy, another group or another secret, or has keys or sessions.`,
		Example: `  rcadm user add alice --policy readwrite
  rcadm user add spark --secret-file spark.secret --group etl
  rcadm user add invoices --keys-only --policy ledger-write
  rcadm user add ci-bot --if-not-exists -o dotenv --out ci-bot.env`,
		Args: kit.Takes(1, 2),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			options.user.Name, options.argument = args[0], args[1:]
			err := addUser(ctx, env, admin, options)
			options.destination.Finish(err)
			return err
		}),
	}
	flags := command.Flags()
	kit.NamesFlag(flags, &options.user.Policies, "policy", "policies to attach")
	kit.NamesFlag(flags, &options.user.Groups, "group", "groups to join, which must exist")
	flags.BoolVar(&options.user.IfNotExists, "if-not-exists", false, "succeed if the user exists, and keep its secret")
	options.declare(env, command)
	return command
}

func addUser(ctx context.Context, env *kit.Env, admin *client.Client, options userAddOptions) (err error) {
	wanted, to := options.user, options.destination
	if wanted.SecretKey, err = options.secret(env.Input); err != nil {
		return err
	}
	saved, err := options.open(ctx, admin, wanted.Name)
	if err != nil {
		return err
	}
	stranded, err := strandedSecret(ctx, to, saved, wanted)
	if err != nil {
		return err
	}
	wanted.IfNotExists = wanted.IfNotExists || stranded != ""
	wanted.WasCompleted = saved.Held.AccessKey == wanted.Name && stranded == ""

	var added client.AddedUser
	generated := wanted.SecretKey == "" && !options.keysOnly
	delivery := kit.Delivery[addedUser]{To: to, Generated: generated}
	delivery.Result = func(withSecrets bool) addedUser {
		isShown := withSecrets && (generated || to.IsFile())
		return addedUser{added, kit.SecretIf(isShown, delivery.Credentials.SecretKey)}
	}
	delivery.Show = func(shown addedUser) { showAddedUser(env.UI, shown, stranded != "") }
	wanted.Prepare = func(planned client.AddedUser) error {
		added = planned
		secret := cmp.Or(stranded, planned.SecretKey, wanted.SecretKey)
		delivery.Credentials = userCredentials(wanted.Name, secret, !planned.Created)
		return delivery.Prepare(ctx)
	}
	added, addErr := admin.AddUser(ctx, wanted)
	switch {
	case stranded != "" && added.Name != "":
		added.Changed = true
		if err := wanted.Prepare(added); err != nil {
			return err
		}
	case addErr != nil && (!added.Changed || delivery.Credentials.SecretKey == ""):
		return addErr
	case delivery.Credentials.SecretKey == "":
		to.WarnUnlessHeld(saved.Held.AccessKey == wanted.Name, shell.CommandOn("user rotate", wanted.Name))
		return reportUserExists(ctx, env, added, wanted)
	}

	if len(added.EarlierKeys) > 0 {
		env.UI.Warn("%s", client.DescribeEarlierKeys(added.Name, added.EarlierKeys))
	}
	// The user is saved, so its secret must be delivered even if a later step failed or was interrupted.
	ctx = context.WithoutCancel(ctx)
	err = delivery.Deliver(ctx)
	if err != nil && added.Created && generated && !to.Delivered {
		return kit.Withdrawn(err, admin.RemoveUser(ctx, added.Name), "user", added.Name)
	}
	return cmp.Or(err, addErr)
}

// strandedSecret returns the secret with which an unfinished run added this user, if it still works.
func strandedSecret(ctx context.Context, to *kit.Destination, saved kit.Saved, wanted client.NewUser) (string, error) {
	staged := saved.Staged
	// A staged replacement says nothing of the user's policies. A secret that is given needs no recovery.
	if staged.AccessKey != wanted.Name || staged.Replaces != "" || wanted.SecretKey != "" && !wanted.IfNotExists {
		return "", nil
	}
	works, err := to.Works(ctx, staged)
	return kit.SecretIf(works, staged.SecretKey), err
}

const finishedUser = "Finished adding the user %s."

func reportUserExists(ctx context.Context, env *kit.Env, user client.AddedUser, wanted client.NewUser) error {
	held := slices.Clone(user.Policies)
	for _, name := range user.Policies {
		original, _ := translate.StandsFor(name)
		held = append(held, original)
	}
	lacking := slices.Concat(iam.Without(wanted.Policies, held), iam.Without(wanted.Groups, user.Groups))
	if len(lacking) > 0 {
		env.UI.Warn("the user %s lacks %s, which may have been revoked; policy attach and group add give it back",
			user.Name, strings.Join(lacking, ", "))
	}
	if !env.PrintsResult() {
		env.UI.Note("The user %s exists, so there are no new credentials.", user.Name)
		return nil
	}
	return env.UI.Print(ctx, user, func() {
		if user.Changed {
			env.UI.Done(true, finishedUser, user.Name)
		} else {
			env.UI.Done(false, "The user %s exists, and was left alone.", user.Name)
		}
	})
}

func showAddedUser(out *ui.Printer, added addedUser, resumed bool) {
	switch {
	case resumed:
		out.Done(true, finishedUser, added.Name)
	case added.Created:
		out.Done(true, "Added the user %s.", added.Name)
	default:
		out.Done(true, "Replaced the secret of the user %s, which keeps its status, policies and keys.", added.Name)
	}
	var fields []ui.Field
	if !out.Quiet() {
		fields = userFields(added.User)
	}
	showUserSecret(out, fields, added.SecretKey)
}
