package sessions

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/inventory"
)

func listCommand(env *kit.Env) *cobra.Command {
	var user string
	command := &cobra.Command{
		Use:     "list",
		Short:   "List live sessions",
		Example: "  rcadm sts list --user alice",
		Args:    kit.Takes(0, 0),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, _ []string) error {
			return listSessions(ctx, env.UI, admin, user)
		}),
	}
	kit.TextFlag(command.Flags(), &user, "user",
		"only this `USER`'s (default: everyone's, or the caller's own if it may see no more)")
	return command
}

func listSessions(ctx context.Context, out *ui.Printer, admin *client.Client, user string) error {
	listing, err := inventory.Sessions(ctx, admin, user)
	if err != nil {
		return err
	}
	if listing.Note != "" {
		out.Note("%s", listing.Note)
	}
	type namedSession struct {
		client.Session
		DisplayName string `json:"displayName,omitempty"`
	}
	named := make([]namedSession, len(listing.Sessions))
	for i, session := range listing.Sessions {
		named[i] = namedSession{session, listing.Names[session.ParentUser]}
	}
	return out.Print(ctx, named, func() {
		ui.List(out, listing.Sessions, func(session client.Session) []ui.Field {
			return []ui.Field{
				{Label: "Access key", Value: ui.Text(session.AccessKey)},
				{Label: "User", Value: ui.Text(listing.Names.Label(session.ParentUser))},
				{Label: "Expires", Value: out.Expiry(&session.Expiration), Wrap: true},
			}
		})
	})
}

func revokeCommand(env *kit.Env) *cobra.Command {
	var user string
	command := &cobra.Command{
		Use:   "revoke --user USER",
		Short: "End all of a user's sessions",
		Long:  "End all of a user's sessions. Its keys, which a session may have made, keep working and are named.",
		Example: `  rcadm sts revoke --user alice
  rcadm sts revoke --user custom:alice
  rcadm sts revoke --user alice@example.com`,
		Args: kit.Takes(0, 0),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, _ []string) error {
			return revokeSessions(ctx, env, admin, user)
		}),
	}
	kit.TextFlag(command.Flags(), &user, "user",
		"the `USER` whose sessions end, as sts list names it, or an OpenID user's name or e-mail")
	kit.Require(command, "user")
	return command
}

func revokeSessions(ctx context.Context, env *kit.Env, admin *client.Client, user string) error {
	const mostKeysNamed = 10
	result, err := inventory.RevokeSessions(ctx, admin, user, env.Now())
	if err != nil {
		return err
	}
	user = inventory.DisplayNames{result.User: result.DisplayName}.Label(result.User)
	for _, warning := range result.Warnings {
		env.UI.Warn("%s", warning)
	}
	if len(result.WorkingKeys) > 0 {
		env.UI.Warn("these keys of %s still work, and a session may have made them: %s",
			user, phrase.Some(result.WorkingKeys, mostKeysNamed))
	}
	kit.ForgetSessions(env.UI)
	return env.UI.Print(ctx, result, func() {
		if result.Changed && result.Revoked == 0 {
			env.UI.Done(true, "Revoked the sessions of %s. They could not be counted.", user)
		} else if result.Changed {
			env.UI.Done(true, "Revoked %s of %s.", phrase.Count(result.Revoked, "session"), user)
		} else {
			// A server may end sessions that it does not list, so "had none" could be untrue.
			env.UI.Done(false, "Asked the server to revoke the sessions of %s. It listed no sessions.", user)
		}
	})
}
