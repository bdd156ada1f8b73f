package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/ui"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

func (a *app) keyListCommand() *cobra.Command {
	var user string
	command := &cobra.Command{
		Use:     "list",
		Short:   "List a user's keys, or the caller's",
		Example: "  rcadm service-account list --user alice",
		Args:    takes(0, 0),
		RunE: a.withClient(func(ctx context.Context, admin *client.Client, _ []string) error {
			read := admin.ServiceAccountSummaries
			if a.ui.JSON() {
				read = admin.ServiceAccounts
			}
			list, err := read(ctx, user)
			if err != nil {
				return err
			}
			if user == "" {
				a.ui.Note("Keys of %s, the caller. For another user's, pass --user.", list.User)
			} else {
				a.ui.Note("Keys of %s.", list.User)
			}
			return a.ui.Print(ctx, list.Keys, func() { a.showKeys(list.Keys) })
		}),
	}
	alsoSpelled(command.Flags(), "user", "target-user")
	textFlag(command.Flags(), &user, "user", "the `USER` whose keys to list (default: the caller)")
	return command
}

func (a *app) showKeys(keys []iam.ServiceAccount) {
	rows := make([][]ui.Cell, len(keys))
	for i, key := range keys {
		rows[i] = []ui.Cell{ui.Text(key.AccessKey), ui.Text(key.ParentUser), ui.Text(key.Name), ui.Status(key.Status), keyScope(key), a.ui.Expiry(key.Expiration)}
	}
	a.ui.Table([]ui.Column{{Title: "Access key"}, {Title: "User"}, {Title: "Name"}, {Title: "Status"}, {Title: "Policy"}, {Title: "Expires", Wrap: true}}, rows)
}
