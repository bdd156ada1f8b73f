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

// findStrays looks for the stored DNs, among those that the run may change, that the directory no longer has. It
// returns those that differ only in letter case.
func (p *plan) findStrays(ctx context.Context, named []string) (respelled []string, _ error) {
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
	gone := slices.DeleteFunc(iam.Without(strays, respelled), func(dn string) bool { return !isNamed(dn) })
	if len(gone) > 0 {
		p.exceptions.addf("no new sign-in gets the policies, Denies included, of what has moved or left the directory: %s",
			phrase.Some(gone, namesShown))
	}
	return respelled, nil
}

// earlierSpelling is what a server keeps under a DN that the directory now has in another letter case. It serves the
// old keys and sessions alone. No run changes it, since MinIO would apply each change to the new spelling too.
type earlierSpelling struct {
	dn       string
	policies []string
	// current is the entry that the run has for the same person or group. It is empty if there is none.
	current string
}

// setAside takes the earlier spellings out of a run's reach. A group's new spelling is not known until it holds a
// policy, so until then the earlier one stands for it, holding nothing.
func (p *plan) setAside(earlier []string, stored spellings) {
	for _, dn := range earlier {
		policies := slices.Concat(p.current.Users[dn].Policies, p.current.Groups[dn].Policies)
		p.earlierSpellings = append(p.earlierSpellings, earlierSpelling{dn: dn, policies: policies})
		if _, isGroup := p.current.Groups[dn]; isGroup && stored.of(dn) == "" {
			p.current.Groups[dn], p.desired.Groups[dn] = iam.NewLDAPGroup(dn, nil), iam.NewLDAPGroup(dn, nil)
		}
	}
}

// checkEarlierSpellings fails if one holds a policy that its person or group is not to have.
func (p *plan) checkEarlierSpellings() error {
	for _, earlier := range p.earlierSpellings {
		wanted := slices.Concat(p.desired.Users[earlier.current].Policies, p.desired.Groups[earlier.current].Policies)
		if unwanted := iam.Without(earlier.policies, wanted); len(unwanted) > 0 {
			return iam.Errorf(iam.Conflict,
				"the directory now has %s in another letter case, and %s keeps under this one: %s",
				earlier.dn, p.current.admin.Endpoint(), phrase.Some(unwanted, namesShown)).
				WithHint("Detach that with rcadm policy detach, under the new spelling first, and run this again.")
		}
		if missing := iam.Without(wanted, earlier.policies); len(missing) > 0 {
			p.exceptions.addf("any keys and sessions from when the directory had %s in this letter case do not get %s",
				earlier.dn, phrase.Some(missing, namesShown))
		}
	}
	return nil
}

// checkSpelledOnce is for a copy, whose target can take only one spelling of a DN.
func checkSpelledOnce(dns []string) error {
	seen := spellings{}
	for _, dn := range dns {
		if other := seen.of(dn); other != "" {
			return iam.Errorf(iam.Conflict, "the source has policies or keys under both %s and %s", other, dn).
				WithHint("Remove there what is under the spelling that the directory no longer has.")
		}
		seen[iam.FoldDN(dn)] = dn
	}
	return nil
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
