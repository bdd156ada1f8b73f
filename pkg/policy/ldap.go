package policy

import (
	"slices"
	"strings"
)

const ldapLoginKey = "ldap:username"

// LDAPSignIn is what MinIO learns from its directory when a person signs in or is given a key.
type LDAPSignIn struct {
	// Login is empty if it is not known.
	Login string
	// Groups holds DNs. Unless AllGroups is set, it may lack those that hold no policy.
	Groups    []string
	AllGroups bool
}

// ldapValues answers the identity keys in which a directory's user differs from any other. MinIO ignores their
// prefixes, so aws:username is the login as ldap:username is, while aws:userid stays the DN.
func (r *Request) ldapValues(name string) (found values, differs bool) {
	signIn := r.Principal.LDAP
	switch {
	case signIn == nil:
		return values{}, false
	case name == "user":
		return r.Principal.name(), true
	case name == "username" && signIn.Login != "":
		return oneValue(signIn.Login), true
	case name == "username" && r.Partial, name == "groups" && r.Partial && !signIn.AllGroups:
		return values{unknown: true}, true
	case name == "groups":
		return manyValues(signIn.Groups), true
	default:
		return values{}, false
	}
}

// BarsByLogin reports whether the document keeps some people out by their login. A directory takes a login in any
// letter case, and MinIO compares it as it was typed.
func (d *Document) BarsByLogin() bool {
	return d != nil && slices.ContainsFunc(d.Statements, func(statement Statement) bool {
		return slices.ContainsFunc(statement.Conditions, statement.barsByLogin)
	})
}

func (s *Statement) barsByLogin(condition Condition) bool {
	op := parseOperator(condition.Operator)
	namesSomebody := func(value string) bool { return !strings.Contains(value, "${") && strings.Trim(value, "*") != "" }
	return (condition.Key == ldapLoginKey || condition.Key == "aws:username") && op.kind == kindString &&
		op.negated == (s.Effect == Allow) && slices.ContainsFunc(condition.Values, namesSomebody)
}
