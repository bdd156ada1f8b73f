package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

// KeyQuery selects service accounts. The zero value selects all of the caller's.
type KeyQuery struct {
	// User is whose keys to list; an OpenID user may go by a readable name.
	// All lists those of every user and of root instead.
	User string
	All  bool
	// ExpiringBy keeps the keys that end by this time, or have ended. NeverExpiring keeps those without an expiry.
	// With both, a key that meets either is kept.
	ExpiringBy    *time.Time
	NeverExpiring bool
	// WithPolicies also reads each key's policy, which may cost a request for each.
	WithPolicies bool
}

// KeyListing is the keys that a query selected.
type KeyListing struct {
	// User owns them. It is empty for a query of All.
	User string
	Keys []iam.ServiceAccount
	// Partial, unless empty, says which keys may be missing and why.
	Partial string
	// HidesUsers is true if the list is partial and the server has a plugin or a provider, whose users may hold keys.
	HidesUsers bool
	// Names has the readable names of the OpenID users among the owners.
	Names DisplayNames
}

// Keys returns the service accounts that the query selects.
func Keys(ctx context.Context, admin *client.Client, query KeyQuery) (KeyListing, error) {
	listing, err := selectKeys(ctx, admin, query)
	if err != nil || query.User == "" || iam.IsDN(query.User) || !iam.IsDN(listing.User) {
		return listing, err
	}
	others, err := admin.KeysUnderOtherDN(ctx, query.User, listing.User)
	if len(others) > 0 {
		listing.Partial = "that login also has keys under an earlier DN: " + strings.Join(others, ", ")
	}
	return listing, err
}

func selectKeys(ctx context.Context, admin *client.Client, query KeyQuery) (KeyListing, error) {
	ctx, end := admin.BeginReads(ctx, "keys", query.User, fmt.Sprint(query.All, query.WithPolicies))
	defer end()
	listing, err := query.read(ctx, admin)
	if err != nil {
		return KeyListing{}, err
	}
	listing.Keys = plan.WithoutIdleRecords(listing.Keys)
	listing.Keys = slices.DeleteFunc(listing.Keys, func(key iam.ServiceAccount) bool { return !query.matches(key) })
	if listing.Names == nil {
		owner := func(key iam.ServiceAccount) string { return key.ParentUser }
		listing.Names = displayNames(ctx, admin, listing.Keys, owner)
	}
	return listing, nil
}

func (q KeyQuery) read(ctx context.Context, admin *client.Client) (KeyListing, error) {
	if q.All {
		all, err := admin.AllServiceAccounts(ctx)
		hidesUsers := all.Partial != "" && federates(ctx, admin)
		return KeyListing{Keys: all.Keys, Partial: all.Partial, HidesUsers: hidesUsers}, err
	}
	read := admin.ServiceAccountSummaries
	if q.WithPolicies {
		read = admin.ServiceAccounts
	}
	owned, names, err := forUser(ctx, admin, q.User, func(user string) (client.KeyList, error) {
		owned, err := read(ctx, user)
		// The real servers know an OpenID user only by what it holds.
		if errors.Is(err, iam.NoSuchUser) && user != q.User {
			return client.KeyList{User: user, Keys: []iam.ServiceAccount{}}, nil
		}
		return owned, err
	})
	return KeyListing{User: owned.User, Keys: owned.Keys, Names: names}, err
}

// federates reports whether the caller can see that the server signs in users from elsewhere.
func federates(ctx context.Context, admin *client.Client) bool {
	var pluginErr error
	var lookup sync.WaitGroup
	lookup.Go(func() { _, pluginErr = admin.Plugin(ctx) })
	providers, _, _ := admin.Providers(ctx) // Settings that cannot be read show none.
	lookup.Wait()
	return pluginErr == nil || len(providers) > 0
}

func (q KeyQuery) matches(key iam.ServiceAccount) bool {
	switch {
	case q.ExpiringBy == nil && !q.NeverExpiring:
		return true
	case key.Expiration == nil:
		return q.NeverExpiring
	default:
		return q.ExpiringBy != nil && !key.Expiration.After(*q.ExpiringBy)
	}
}
