package inventory

import (
	"context"
	"fmt"
	"time"

	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// checkNoOtherDNWorks fails if a login has working credentials under another DN than the contained one. MinIO keeps
// a credential under the DN that its person had when it was made. Such credentials are reported and not ended, since
// they may belong to another person with the same login.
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
