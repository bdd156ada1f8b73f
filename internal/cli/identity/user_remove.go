package identity

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/inventory"
)

type userRemoveOptions struct {
	removal kit.Removal
	dryRun  bool
}

func userRemoveCommand(env *kit.Env) *cobra.Command {
	options := userRemoveOptions{removal: kit.Removal{Kind: "user"}}
	command := &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a user with its keys, sessions, memberships and grants",
		Example: `  rcadm user remove alice --if-exists
  rcadm user remove alice --dry-run`,
		Args:              kit.Takes(1, 1),
		ValidArgsFunction: env.Complete(kit.UserNames, nil),
		RunE: env.WithClient(func(ctx context.Context, admin *client.Client, args []string) error {
			options.removal.Name = args[0]
			return removeUser(ctx, env.UI, admin, options)
		}),
	}
	kit.IfExistsFlag(command.Flags(), &options.removal.IfExists)
	command.Flags().BoolVar(&options.dryRun, "dry-run", false, "show what would go with the user, and remove nothing")
	return command
}

func removeUser(ctx context.Context, out *ui.Printer, admin *client.Client, options userRemoveOptions) error {
	removal := options.removal
	if !options.dryRun {
		err := inventory.RemoveUser(ctx, admin, removal.Name)
		if err == nil {
			kit.ForgetSessions(out)
		}
		return removal.Report(ctx, out, err)
	}
	holdings, err := inventory.OfUser(ctx, admin, removal.Name)
	if errors.Is(err, iam.NoSuchUser) {
		return removal.Report(ctx, out, err)
	}
	if err != nil {
		return err
	}
	result := struct {
		inventory.Holdings
		Changed bool `json:"changed"`
	}{Holdings: holdings}
	return out.Print(ctx, result, func() { showHoldings(out, holdings) })
}

func showHoldings(out *ui.Printer, held inventory.Holdings) {
	out.Done(false, "Removing the user %s would end %s, %s and %s.", held.Name,
		phrase.Count(len(held.ServiceAccounts), "key"), phrase.Count(len(held.Sessions), "session"),
		phrase.Count(len(held.Groups), "membership"))
	var rows [][]ui.Cell
	add := func(name, kind, label string, expiry ui.Cell) {
		rows = append(rows, []ui.Cell{ui.Text(name), ui.Text(kind), ui.Text(label), expiry})
	}
	for _, key := range held.ServiceAccounts {
		add(key.AccessKey, "key", strings.TrimSpace(key.Name+" "+key.Description), out.BriefExpiry(key.Expiration))
	}
	for _, session := range held.Sessions {
		add(session.AccessKey, "session", "", out.BriefExpiry(&session.Expiration))
	}
	for _, group := range held.Groups {
		add(group, "membership", "", ui.Cell{})
	}
	for _, name := range held.Policies {
		add(name, "attachment", "", ui.Cell{})
	}
	if len(rows) > 0 {
		out.Table([]ui.Column{
			{Title: "Name"}, {Title: "Kind"}, {Title: "Label", Wrap: true}, {Title: "Expires", Wrap: true},
		}, rows)
	}
}
