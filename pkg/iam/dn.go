package iam

import (
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"
)

// parseDN returns nil for a name that is not a distinguished name of at least two parts.
func parseDN(name string) *ldap.DN {
	if !strings.Contains(name, "=") {
		return nil
	}
	dn, err := ldap.ParseDN(name)
	if err != nil || len(dn.RDNs) < 2 {
		return nil
	}
	return dn
}

// IsDN reports whether a name is the distinguished name of an entry in an LDAP directory.
func IsDN(name string) bool { return parseDN(name) != nil }

// NormalDN spells a DN as MinIO stores it: without spaces between its parts, with attribute names in lower case, and
// with bytes beyond ASCII escaped. Any other name stays as it is.
func NormalDN(name string) string {
	if dn := parseDN(name); dn != nil {
		return dn.String()
	}
	return name
}

// FoldDN returns a text that is the same for all spellings of a DN or a login, whatever their letter case and spacing.
func FoldDN(name string) string {
	dn := parseDN(name)
	if dn == nil {
		return strings.ToLower(name)
	}
	for _, part := range dn.RDNs {
		for _, attribute := range part.Attributes {
			attribute.Value = strings.ToLower(strings.Join(strings.Fields(attribute.Value), " "))
		}
	}
	return dn.String()
}

// IsUnder reports whether a DN is one of some bases, or lies below one.
func IsUnder(name string, bases []string) bool {
	dn := parseDN(name)
	return dn != nil && slices.ContainsFunc(bases, func(text string) bool {
		base := parseDN(text)
		return base != nil && (base.EqualFold(dn) || base.AncestorOfFold(dn))
	})
}

// LikelyLogin returns the first value of a DN, which in most directories is the login: wren for uid=wren,ou=people.
// Any other name stays as it is.
func LikelyLogin(name string) string {
	if dn := parseDN(name); dn != nil && len(dn.RDNs[0].Attributes) > 0 {
		return dn.RDNs[0].Attributes[0].Value
	}
	return name
}

// LDAPUser returns the directory's user who has this DN or login, in any spelling.
func (s *State) LDAPUser(name string) (User, bool) {
	if user := s.Users[name]; user.LDAP {
		return user, true
	}
	folded := FoldDN(name)
	for _, user := range s.Users {
		if user.LDAP && (FoldDN(user.Name) == folded || user.Login != "" && strings.EqualFold(user.Login, name)) {
			return user, true
		}
	}
	return User{}, false
}

// LDAPGroup returns the directory's group that has this DN, in any spelling.
func (s *State) LDAPGroup(name string) (Group, bool) {
	if group := s.Groups[name]; group.LDAP {
		return group, true
	}
	folded := FoldDN(name)
	for _, group := range s.Groups {
		if group.LDAP && FoldDN(group.Name) == folded {
			return group, true
		}
	}
	return Group{}, false
}

// NewLDAPUser returns a directory's user who holds nothing.
func NewLDAPUser(dn string) User {
	return User{Name: dn, Status: Enabled, Policies: []string{}, Groups: []string{}, LDAP: true}
}

// NewLDAPGroup returns a directory's group with these policies and no known members.
func NewLDAPGroup(dn string, policies []string) Group {
	return Group{Name: dn, Status: Enabled, Members: []string{}, Policies: NameSet(policies), LDAP: true}
}

// GroupsOf returns the groups whose policies reach a credential of this user. The key of a directory's user keeps the
// groups that the user had when MinIO last asked, which it does about once an hour.
func (c Credential) GroupsOf(user User, directory Directory) []string {
	if c.LDAP == nil || !c.LDAP.AllGroups {
		return user.Groups
	}
	return slices.DeleteFunc(slices.Clone(c.LDAP.Groups), func(name string) bool {
		_, holdsPolicy := directory.Group(name)
		return !holdsPolicy
	})
}
