package identity

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// GroupCommand returns "rcadm group".
func GroupCommand(env *kit.Env) *cobra.Command {
	return kit.Noun("group", "Manage groups and their members",
		groupAddCommand(env), groupListCommand(env), groupInfoCommand(env),
		groupMembersCommand(env, "add-members", "Add users to a group", (*client.Client).AddMembers),
		groupMembersCommand(env, "remove-members", "Take users out of a group", (*client.Client).RemoveMembers),
		groupStatusCommand(env, iam.Enabled, "Give a disabled group's members their rights back"),
		groupStatusCommand(env, iam.Disabled, "Take all rights from a group's members, direct ones too"),
		groupRemoveCommand(env),
	)
}

type changedGroup struct {
	iam.Group
	Changed bool `json:"changed"`
}

// membershipChange is a method of the client that adds or removes members.
type membershipChange func(*client.Client, context.Context, string, ...string) (iam.Group, bool, error)

type membersOptions struct {
	group   string
	members []string
	change  membershipChange
}

func groupMembersCommand(env *kit.Env, verb, short string, change membershipChange) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " NAME USER...",
		Short:             short,
		Example:           "  rcadm group " + verb + " auditors alice bob",
		Args:              kit.Takes(2, -1),
		ValidArgsFunction: env.Complete(kit.GroupNames, kit.UserNames),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			options := membersOptions{group: args[0], members: kit.SplitNames(args[1:]...), change: change}
			return changeMembers(ctx, env.UI, admin, options)
		}),
	}
}

func groupAddCommand(env *kit.Env) *cobra.Command {
	command := groupMembersCommand(env, "add", "Create a group, or add users to it if it exists",
		(*client.Client).AddGroup)
	command.Use, command.Args = "add NAME [USER...]", kit.Takes(1, -1)
	command.ValidArgsFunction = env.Complete(nil, kit.UserNames)
	return command
}

func changeMembers(ctx context.Context, out *ui.Printer, admin *client.Client, options membersOptions) error {
	group, changed, err := options.change(admin, ctx, options.group, options.members...)
	if err != nil {
		return err
	}
	warnIfGroupDisabled(out, group)
	return out.Print(ctx, changedGroup{group, changed}, func() {
		if changed && len(options.members) == 0 {
			out.Done(changed, "Added the group %s.", group.Name)
			return
		}
		out.Done(changed, "The group %s %s %s.",
			group.Name, hasVerb(changed), phrase.Count(len(group.Members), "member"))
	})
}

func hasVerb(changed bool) string {
	if changed {
		return "now has"
	}
	return "already has"
}

func warnIfGroupDisabled(out *ui.Printer, group iam.Group) {
	if group.Status != iam.Enabled && len(group.Members) > 0 {
		out.Warn("while the group %s is disabled, its members (%d) and their keys lose all rights, "+
			"directly attached policies too", group.Name, len(group.Members))
	}
}

func groupListCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the groups",
		Example: "  rcadm group list",
		Args:    kit.Takes(0, 0),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, _ []string) error {
			groups, err := admin.Groups(ctx)
			if err != nil {
				return err
			}
			noteUnlistedMembers(env.UI, groups...)
			return env.UI.Print(ctx, groups, func() { ui.List(env.UI, groups, groupFields) })
		}),
	}
}

func noteUnlistedMembers(out *ui.Printer, groups ...iam.Group) {
	if slices.ContainsFunc(groups, func(group iam.Group) bool { return group.LDAP }) {
		out.Note("A directory's group may have more members: MinIO shows only those who hold a policy or key.")
	}
}

func groupFields(group iam.Group) []ui.Field {
	return []ui.Field{
		{Label: "Name", Value: ui.Text(group.Name)},
		{Label: "Status", Value: statusCell(group.Status, group.Superseded)},
		{Label: "Policies", Value: ui.Names(group.Policies), Wrap: true},
		{Label: "Members", Value: ui.Names(group.Members), Wrap: true},
	}
}

func groupInfoCommand(env *kit.Env) *cobra.Command {
	return &cobra.Command{
		Use:               "info NAME",
		Short:             "Show a group's status, policies and members",
		Example:           "  rcadm group info auditors",
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(kit.GroupNames, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			group, err := admin.Group(ctx, args[0])
			if err != nil {
				return err
			}
			noteUnlistedMembers(env.UI, group)
			return env.UI.Print(ctx, group, func() { env.UI.Fields(groupFields(group)...) })
		}),
	}
}

func groupStatusCommand(env *kit.Env, status iam.Status, short string) *cobra.Command {
	return &cobra.Command{
		Use:               kit.StatusVerb(status) + " NAME",
		Short:             short,
		Example:           "  rcadm group " + kit.StatusVerb(status) + " auditors",
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(kit.GroupNames, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			group, changed, err := admin.SetGroupStatus(ctx, args[0], status)
			if err != nil {
				return err
			}
			warnIfGroupDisabled(env.UI, group)
			return env.UI.Print(ctx, changedGroup{group, changed}, func() {
				kit.ReportStatus(env.UI, changed, "group", group.Name, status)
			})
		}),
	}
}

func groupRemoveCommand(env *kit.Env) *cobra.Command {
	removal := kit.Removal{Kind: "group"}
	command := &cobra.Command{
		Use:               "remove NAME",
		Short:             "Remove a group that has no members",
		Example:           "  rcadm group remove auditors",
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(kit.GroupNames, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			removal.Name = args[0]
			return removal.Report(ctx, env.UI, admin.RemoveGroup(ctx, removal.Name))
		}),
	}
	kit.IfExistsFlag(command.Flags(), &removal.IfExists)
	return command
}
