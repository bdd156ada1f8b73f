package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/iam"
)

// MinIO keeps policies and keys under the DN that a person or group had, so a move or a rename leaves them behind.

// checkStrays looks for the stored DNs, among those that the run may change, that the directory no longer has. It
// returns those that differ only in letter case, and fails if one of them holds a policy, since MinIO would apply each
// change to the new spelling instead.
func (p *plan) checkStrays(ctx context.Context, named []string) (respelled []string, _ error) {
	folded := map[string]bool{}
	for _, dn := range named {
		folded[iam.FoldDN(dn)] = true
	}
	isNamed := func(dn string) bool { return folded[iam.FoldDN(dn)] }
	prunes := p.options.Prune && p.directoryScope != scopeNothing
	users := namesWhere(p.current.Users, func(user iam.User) bool { return user.LDAP && (prunes || isNamed(user.Name)) })
	groups := namesWhere(p.current.Groups, func(group iam.Group) bool {
		return group.LDAP && len(group.Policies) > 0 && (prunes || isNamed(group.Name))
	})
	strays, err := p.current.admin.Strays(ctx, users, groups)
	if err != nil {
		return nil, err
	}
	if respelled, err = p.current.admin.Respelled(ctx, common(strays, users), common(strays, groups)); err != nil {
		return nil, err
	}
	for _, dn := range respelled {
		if held := slices.Concat(p.current.Users[dn].Policies, p.current.Groups[dn].Policies); len(held) > 0 {
			return nil, iam.Errorf(iam.Conflict,
				"the directory now has %s in another letter case, so no new sign-in gets its policies: %s",
				dn, phrase.Some(held, namesShown)).
				WithHint("Detach them from that DN as it is spelled here, and run this again.")
		}
	}
	gone := slices.DeleteFunc(iam.Without(strays, respelled), func(dn string) bool { return !isNamed(dn) })
	if len(gone) > 0 {
		p.exceptions.addf("no new sign-in gets the policies, Denies included, of what has moved or left the directory: %s",
			phrase.Some(gone, namesShown))
	}
	return respelled, nil
}

// keyUnderEarlierDN returns the latest key of an entry's name that its person may have had before moving in the
// directory, or the zero value. What somebody did to that key by hand must not be undone by the move.
func (r *resolver) keyUnderEarlierDN(entry keyEntry) iam.ServiceAccount {
	person := r.desired.Users[entry.user]
	var keys []iam.ServiceAccount
	for _, key := range r.unnamedKeysOfPeople()[entry.Name] {
		earlier := r.current.Users[key.ParentUser]
		if person.LDAP && (entry.holds(key.AccessKey) || strings.EqualFold(likelyLogin(earlier), likelyLogin(person))) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return iam.ServiceAccount{}
	}
	sortLatestFirst(keys)
	return keys[0]
}

// indexUnnamedKeysOfPeople returns, by name, the keys of the directory's users whom the manifest does not name.
func (r *resolver) indexUnnamedKeysOfPeople() map[string][]iam.ServiceAccount {
	byName := map[string][]iam.ServiceAccount{}
	for _, key := range r.current.ServiceAccounts {
		if _, isNamed := r.manifest.Users[key.ParentUser]; !isNamed && r.current.Users[key.ParentUser].LDAP {
			byName[key.Name] = append(byName[key.Name], key)
		}
	}
	return byName
}

func likelyLogin(person iam.User) string { return cmp.Or(person.Login, iam.LikelyLogin(person.Name)) }
