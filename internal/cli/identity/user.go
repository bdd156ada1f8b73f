package identity

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/inventory"
)

// UserCommand returns "rcadm user".
func UserCommand(env *kit.Env) *cobra.Command {
	return kit.Noun("user", "Add, list, rotate, disable and remove users",
		userAddCommand(env), userListCommand(env), userInfoCommand(env),
		userStatusCommand(env, iam.Enabled, "Let a disabled user sign in again"),
		userStatusCommand(env, iam.Disabled, "Stop a user, with its keys and sessions, until it is enabled"),
		userRotateCommand(env), userRemoveCommand(env),
	)
}

func userFields(user iam.User) []ui.Field {
	return []ui.Field{
		{Label: "Name", Value: ui.Text(user.Name)},
		{Label: "Status", Value: statusCell(user.Status, user.Superseded)},
		{Label: "Policies", Value: ui.Names(user.Policies), Wrap: true},
		{Label: "Groups", Value: ui.Names(user.Groups), Wrap: true},
	}
}

// statusCell shows that a local user or group gives no rights while the server has a directory.
func statusCell(status iam.Status, superseded bool) ui.Cell {
	if superseded {
		return ui.Cell{Text: "superseded", Tone: ui.Caution}
	}
	return ui.Status(status)
}

func userListCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the users",
		Example: `  rcadm user list
  rcadm user list --jq '.[] | select(.status == "disabled") | .name'`,
		Args: kit.Takes(0, 0),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, _ []string) error {
			users, err := admin.Users(ctx)
			if err == nil {
				err = warnOfUnseenGroups(ctx, env.UI, admin, users...)
			}
			if err != nil {
				return err
			}
			return env.UI.Print(ctx, users, func() { ui.List(env.UI, users, userFields) })
		}),
	}
}

func userInfoCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:               "info NAME",
		Short:             "Show a user's status, its groups, and the policies that it holds directly or through them",
		Example:           "  rcadm user info alice",
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(kit.UserNames, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			user, err := inventory.DescribeUser(ctx, admin, args[0])
			if err == nil {
				err = warnOfUnseenGroups(ctx, env.UI, admin, user.User)
			}
			if err != nil {
				return err
			}
			return env.UI.Print(ctx, user, func() { showUserDetails(env.UI, user) })
		}),
	}
}

func warnOfUnseenGroups(ctx context.Context, out *ui.Printer, admin *client.Client, users ...iam.User) error {
	dns, err := admin.WithUnseenGroups(ctx, slices.Values(users))
	if len(dns) > 0 {
		out.Warn("the groups of %s may be missing; the directory needs a login to find them", phrase.Some(dns, namesShown))
	}
	return err
}

func showUserDetails(out *ui.Printer, user inventory.UserDetails) {
	fields := userFields(user.User)
	if user.MFA != nil {
		state := "not enrolled"
		if *user.MFA {
			state = "enrolled"
		}
		fields = append(fields, ui.Field{Label: "Second factor", Value: ui.Text(state)})
	}
	var inherited []string
	for _, group := range user.GroupDetails {
		switch {
		case group.Hidden:
			inherited = append(inherited, group.Name+": may not be read")
		case group.Status == iam.Disabled:
			inherited = append(inherited, group.Name+": disabled, which takes away all of the user's rights")
		case len(group.Policies) > 0:
			inherited = append(inherited, group.Name+": "+strings.Join(group.Policies, ","))
		}
	}
	if len(inherited) > 0 {
		fields = append(
			fields,
			ui.Field{Label: "Through groups", Value: ui.Text(strings.Join(inherited, "; ")), Wrap: true},
		)
	}
	out.Fields(fields...)
}

func userStatusCommand(env *kit.Env, status iam.Status, short string) *cobra.Command {
	return &cobra.Command{
		Use:               kit.StatusVerb(status) + " NAME",
		Short:             short,
		Example:           "  rcadm user " + kit.StatusVerb(status) + " alice",
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(kit.UserNames, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			user, changed, err := admin.SetUserStatus(ctx, args[0], status)
			if err != nil {
				return err
			}
			result := struct {
				iam.User
				Changed bool `json:"changed"`
			}{user, changed}
			return env.UI.Print(ctx, result, func() {
				kit.ReportStatus(env.UI, changed, "user", user.Name, status)
			})
		}),
	}
}
