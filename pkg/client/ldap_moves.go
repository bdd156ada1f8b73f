package client

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// MinIO keeps policies and credentials under the DN that a person had, so a change by login can pass over some.

// otherNamesOfLogin returns the other DNs under which the server holds policies or keys for a login, or for its DN in
// another letter case. It asks the server and not the directory, so it finds the earlier DN of a person who was renamed
// or has left. It sends no request unless the server is already known to have a directory.
func (c *Client) otherNamesOfLogin(ctx context.Context, login, dn string) ([]string, error) {
	if !c.knownToHaveDirectory() {
		return nil, nil
	}
	known, err := c.knownPeople(ctx, !iam.IsDN(login))
	if unlessDenied(err) != nil {
		return nil, fmt.Errorf("looking for earlier DNs of the login %s: %w", login, err)
	}
	var dns []string
	for _, user := range known {
		hasLogin := strings.EqualFold(cmp.Or(user.Login, iam.LikelyLogin(user.Name)), login)
		if user.LDAP && (hasLogin || iam.FoldDN(user.Name) == iam.FoldDN(dn)) {
			dns = append(dns, user.Name)
		}
	}
	return iam.Without(iam.NameSet(dns), []string{dn}), nil
}

// knownPeople reads the export if logins are wanted, since only the keys in it record those.
func (c *Client) knownPeople(ctx context.Context, withLogins bool) ([]iam.User, error) {
	if withLogins {
		state, err := c.exportedState(ctx, false)
		if err == nil {
			return slices.Collect(maps.Values(state.Users)), nil
		} else if !exportIsUnavailable(err) {
			return nil, err
		}
	}
	return c.listedLDAPUsers(ctx)
}

// checkNoOtherDNKeeps follows a change that found nothing to take from a person who was named by login. The keys and
// sessions of an earlier DN go on using its policies. isUnwanted tells which were to go.
func (c *Client) checkNoOtherDNKeeps(ctx context.Context, login, dn string, isUnwanted func(policy string) bool) error {
	return c.CheckEachOtherDN(ctx, login, dn, func(other string) (string, error) {
		earlier, err := c.User(ctx, other)
		if i := slices.IndexFunc(earlier.Policies, isUnwanted); i >= 0 {
			return fmt.Sprintf("holds the policy %q", earlier.Policies[i]), err
		}
		return "", err
	})
}

// CheckEachOtherDN follows a change to one DN of a login, and fails if something remains under another. remains says
// what, in words that follow "still", or returns "". That is reported and not ended, since it may be another person's.
func (c *Client) CheckEachOtherDN(
	ctx context.Context, login, dn string, remains func(dn string) (string, error),
) error {
	others, err := c.otherNamesOfLogin(ctx, login, dn)
	if err != nil {
		return err
	}
	for _, other := range others {
		what, err := remains(other)
		if err != nil {
			return err
		}
		if what != "" {
			return iam.Errorf(iam.Conflict, "%s still %s as %s", login, what, other).
				WithHint("That person was renamed or has left. All else is done, so run this again with that DN.")
		}
	}
	return nil
}

// KeysUnderOtherDN returns the working keys that a login has under any DN but this one, as after a move.
func (c *Client) KeysUnderOtherDN(ctx context.Context, login, dn string) ([]string, error) {
	others, err := c.otherNamesOfLogin(ctx, login, dn)
	if err != nil {
		return nil, err
	}
	accessKeys, err := c.workingKeysOf(ctx, others)
	return accessKeys, unlessDenied(err)
}

// checkDeniesBindEveryKey follows a change that was to give a person a Deny.
func (c *Client) checkDeniesBindEveryKey(ctx context.Context, login, dn string) error {
	if !iam.IsDN(dn) {
		return nil
	}
	accessKeys, err := c.KeysUnderOtherDN(ctx, login, dn)
	if err != nil || len(accessKeys) == 0 {
		return err
	}
	return iam.Errorf(iam.Conflict, "the Deny does not bind the keys that %s has under an earlier DN: %s",
		login, phrase.Some(accessKeys, namesShown)).
		WithHint("All else is done. Replace those keys, or disable them.")
}

// StraysWithKeys returns the DNs that the directory no longer has, and whose keys still work.
// It sends no request unless the server is already known to have a directory.
func (c *Client) StraysWithKeys(ctx context.Context) ([]string, error) {
	if !c.knownToHaveDirectory() {
		return nil, nil
	}
	owners, err := c.ldapKeyOwners(ctx, "svcacc-only", "")
	if err != nil {
		return nil, unlessDenied(err)
	}
	maps.DeleteFunc(owners, func(_ string, keys wire.UserKeys) bool { return len(keys.ServiceAccounts) == 0 })
	strays, err := c.Strays(ctx, slices.Sorted(maps.Keys(owners)), nil)
	if err != nil {
		return nil, err
	}
	working := make([]string, len(strays))
	err = forEach(ctx, strays, func(ctx context.Context, i int, dn string) error {
		accessKeys, err := c.workingKeysOf(ctx, []string{dn})
		if len(accessKeys) > 0 {
			working[i] = dn
		}
		return err
	})
	return iam.Without(working, []string{""}), err
}
