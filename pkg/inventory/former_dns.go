package inventory

import (
	"context"
	"fmt"
	"time"

	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// checkNoOtherDNWorks follows the containment of a user who was named by login. MinIO files credentials under the DN
// that a person had at the time, so they can remain under one that the login no longer leads to. They are only named,
// since that may be another person of the same login.
func checkNoOtherDNWorks(
	ctx context.Context, admin *client.Client, login, contained string, now time.Time, remains func(Working) bool,
) error {
	dns, err := admin.NamesOfLogin(ctx, login)
	if err != nil {
		return fmt.Errorf("looking for earlier DNs of the login %s: %w", login, err)
	}
	for _, dn := range iam.Without(dns, []string{contained}) {
		if remains(StillWorking(ctx, admin, dn, now)) {
			return iam.Errorf(iam.Conflict, "the login %s still has working credentials as %s", login, dn).
				WithHint("That person was renamed or has left. All else is done, so run this again with that DN.")
		}
	}
	return nil
}
