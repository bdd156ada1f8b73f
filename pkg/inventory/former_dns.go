package inventory

import (
	"context"
	"time"

	"github.com/rcadm/rcadm/pkg/client"
)

// checkNoOtherDNWorks fails if a login has working credentials under another DN than the contained one. MinIO keeps
// a credential under the DN that its person had when it was made.
func checkNoOtherDNWorks(
	ctx context.Context, admin *client.Client, login, contained string, now time.Time, remains func(Working) bool,
) error {
	return admin.CheckEachOtherDN(ctx, login, contained, func(dn string) (string, error) {
		if remains(StillWorking(ctx, admin, dn, now)) {
			return "has working credentials", nil
		}
		return "", nil
	})
}
