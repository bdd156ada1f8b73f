package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// SessionListing is the live sessions that a caller may see.
type SessionListing struct {
	Sessions []client.Session
	// Note, unless empty, is a sentence that says which sessions are left out.
	Note string
	// Names has the readable names of the OpenID users among the owners.
	Names DisplayNames
}

// Sessions returns a user's live sessions. With no user it returns everyone's, or the caller's own if it may see
// no more. An OpenID user may go by a readable name.
func Sessions(ctx context.Context, admin *client.Client, user string) (SessionListing, error) {
	ctx, end := admin.BeginReads(ctx, "sessions", user)
	defer end()
	var unknownButListed bool
	listing, names, err := forUser(ctx, admin, user, func(owner string) (SessionListing, error) {
		// The real servers answer any name with an empty list.
		var lookupErr error
		var lookup sync.WaitGroup
		if owner != "" && !iam.IsOpenIDUser(owner) {
			lookup.Go(func() { _, lookupErr = admin.User(ctx, owner) })
		}
		listing, err := sessionsOf(ctx, admin, owner)
		lookup.Wait()
		isEmpty := err == nil && len(listing.Sessions) == 0
		unknownButListed = isEmpty && errors.Is(lookupErr, iam.NoSuchUser) && !admin.SignsAs(ctx, owner)
		if unknownButListed {
			return listing, lookupErr
		}
		return listing, err
	})
	if unknownButListed && errors.Is(err, iam.NoSuchUser) {
		listing.Note = strings.TrimSpace(fmt.Sprintf("The server knows nobody as %s. %s", user, iam.AsError(err).Hint))
		return listing, nil
	}
	listing.Names = names
	if names == nil {
		owner := func(session client.Session) string { return session.ParentUser }
		listing.Names = displayNames(ctx, admin, listing.Sessions, owner)
	}
	return listing, err
}

func sessionsOf(ctx context.Context, admin *client.Client, user string) (SessionListing, error) {
	var apart []client.Session
	var lookup sync.WaitGroup
	if user == "" {
		lookup.Go(func() { apart, _ = admin.OpenIDSessions(ctx) }) // Without them, the note says what is left out.
	}
	sessions, listErr := admin.Sessions(ctx, user)
	lookup.Wait()
	if user == "" && errors.Is(listErr, iam.AccessDenied) {
		return ownSessions(ctx, admin)
	}
	if listErr != nil {
		return SessionListing{}, listErr
	}
	product, err := admin.Product(ctx)
	if err != nil {
		return SessionListing{}, err
	}
	listing := SessionListing{Sessions: sessions}
	switch {
	case backend.Unversioned(product).Sessions.ListsFederated:
	case len(apart) > 0:
		listing.Sessions = slices.SortedFunc(slices.Values(append(sessions, apart...)), func(a, b client.Session) int {
			return strings.Compare(a.AccessKey, b.AccessKey)
		})
		listing.Note = product.Title() + " leaves out the sessions of an identity plugin's users."
	case len(sessions) == 0 && iam.IsOpenIDUser(user) &&
		backend.Unversioned(product).Federation.ListsOpenIDKeysApart:
		listing.Note = "Early releases of " + product.Title() + " never list the sessions of an OpenID user."
	case user == "":
		listing.Note = product.Title() + " leaves out the sessions that were issued for a token."
	case len(sessions) == 0 && strings.HasPrefix(user, iam.PluginUserPrefix):
		return listing, iam.Errorf(iam.Unsupported,
			"%s does not list the sessions of an identity plugin's users", product.Title())
	}
	if user != "" {
		return listing, nil
	}
	// The listing has had to ask this already, and did without the answer if there was none.
	if hasDirectory, _ := admin.HasDirectory(ctx); hasDirectory {
		listing.Note += " A directory's user who holds no policy or key of their own is listed only by name."
	}
	return listing, nil
}

func ownSessions(ctx context.Context, admin *client.Client) (SessionListing, error) {
	caller, err := admin.WhoAmI(ctx)
	if err != nil {
		return SessionListing{}, err
	}
	listing, err := sessionsOf(ctx, admin, caller.User)
	listing.Note = fmt.Sprintf("Sessions of %s, the caller, who may not see everyone's.", caller.User)
	return listing, err
}

// Revocation is what came of ending a user's sessions.
type Revocation struct {
	User string `json:"user"`
	// DisplayName is set if an OpenID user was found by a readable name.
	DisplayName string `json:"displayName,omitempty"`
	// Revoked counts the ended sessions that the server listed. Those that it does not list end too.
	Revoked int  `json:"revoked"`
	Changed bool `json:"changed"`
	// WorkingKeys are the user's service accounts that still sign in. A session may have made them.
	WorkingKeys []string `json:"workingKeys"`
	// Warnings say what may have escaped the revocation.
	Warnings []string `json:"-"`
}

// RevokeSessions ends all of a user's sessions, and then reports which of its credentials still work.
// An OpenID user may go by a readable name.
func RevokeSessions(ctx context.Context, admin *client.Client, user string, now time.Time) (Revocation, error) {
	result, names, err := forUser(ctx, admin, user, func(owner string) (Revocation, error) {
		return revokeSessionsOf(ctx, admin, owner, now)
	})
	result.DisplayName = names[result.User]
	return result, err
}

func revokeSessionsOf(ctx context.Context, admin *client.Client, user string, now time.Time) (Revocation, error) {
	admin.ExpectParallelReads(ctx)
	revoked, err := admin.RevokeSessions(ctx, user)
	if err != nil {
		return Revocation{}, err
	}
	// The keys are read last, so that none can be made by a session afterwards.
	owner := cmp.Or(revoked.DN, user)
	var result Revocation
	var escaping sync.WaitGroup
	escaping.Go(func() { result = whatEscapes(ctx, admin, owner, now) })
	err = checkNoOtherDNWorks(ctx, admin, user, owner, now, func(other Working) bool { return other.Sessions > 0 })
	escaping.Wait()
	result.Revoked, result.Changed = revoked.Count, revoked.Count > 0 || revoked.Uncounted
	return result, err
}

// whatEscapes says what still signs in as a user whose sessions have ended.
func whatEscapes(ctx context.Context, admin *client.Client, user string, now time.Time) Revocation {
	result := Revocation{User: user, WorkingKeys: []string{}}
	product, productErr := admin.Product(ctx)
	ctx, end := admin.BeginReads(ctx)
	defer end()
	var owner iam.User
	var lookup sync.WaitGroup
	lookup.Go(func() { owner, _ = admin.User(ctx, user) }) // One that cannot be read is not known to be disabled.
	keys, err := admin.ServiceAccountSummaries(ctx, user)
	lookup.Wait()
	if productErr == nil && backend.Unversioned(product).Sessions.HidesAfterRestart {
		warning := product.Title() + " hides a session that has not been used since it last started, " +
			"and such a session keeps working"
		if owner.Status != "" && !owner.LDAP && !owner.Superseded {
			warning += "; disabling " + user + " stops them all"
		}
		result.Warnings = append(result.Warnings, warning)
	}
	if owner.LDAP {
		result.Warnings = append(result.Warnings, "a session from before this person was renamed or moved is not ended; "+
			"rcadm sts list may show it under the earlier DN")
	}
	if owner.Status == iam.Disabled {
		return result
	}
	if err != nil && !errors.Is(err, iam.ErrNotFound) {
		result.Warnings = append(result.Warnings,
			fmt.Sprintf("any keys that the sessions made still work, and they cannot be listed: %v", err))
	}
	for _, key := range keys.Keys {
		if client.Works(key, now) {
			result.WorkingKeys = append(result.WorkingKeys, key.AccessKey)
		}
	}
	return result
}
