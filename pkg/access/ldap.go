package access

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// TypeLDAPGroup is the type of Identity of a directory's group. It stands for every member, since a server knows only
// those who hold a policy or key of their own.
const TypeLDAPGroup = "ldap-group"

// The primary keys of ldap:user and ldap:groups.
const (
	dnKey         = claimPrefix + "user"
	ldapGroupsKey = claimPrefix + "groups"
)

// userIDKey is the DN of a directory's user, and the name of any other.
const userIDKey = "aws:userid"

// standInDN is the directory's user who holds an open set, where its DN makes no difference.
const standInDN = "uid=" + standInName

// heldFromDirectory reports whether this kind of caller is a directory's user who holds the open set.
func (s Set) heldFromDirectory(kind CallerKind) bool {
	return kind == CallerLDAP && slices.Contains(s.callers, kind)
}

// factOf returns the primary key of the fact that a condition key reads of this kind of caller.
func (s Set) factOf(key string, kind CallerKind) string {
	if key == userIDKey && s.heldFromDirectory(kind) {
		return dnKey
	}
	return policy.PrimaryKey(s.server, key)
}

// directoryHolder returns the session of the directory's user that some facts describe.
func (s Set) directoryHolder(facts map[string][]string) iam.Credential {
	user, _ := s.user()
	credential := s.credential
	credential.Type, credential.LDAP = iam.TypeSession, withHiddenFacts(&policy.LDAPSignIn{}, facts)
	credential.Federation = &iam.Federation{Policies: user.Policies, Claims: map[string][]string{}}
	credential.User = cmp.Or(credential.User, strings.Join(facts[dnKey], ""), standInDN)
	return credential
}

// hidesFact reports whether a fact about a directory's user is not known in full. A server shows neither the groups
// that hold no policy nor the login, except in a key's record.
func hidesFact(signIn *policy.LDAPSignIn, fact string) bool {
	return signIn != nil && (fact == nameKey && signIn.Login == "" || fact == ldapGroupsKey && !signIn.AllGroups)
}

// withHiddenFacts returns a sign-in in which some facts fill what is not known. It may be nil.
func withHiddenFacts(signIn *policy.LDAPSignIn, facts map[string][]string) *policy.LDAPSignIn {
	if signIn == nil {
		return nil
	}
	filled := *signIn
	if hidesFact(signIn, nameKey) && len(facts[nameKey]) > 0 {
		filled.Login = facts[nameKey][0]
	}
	if hidesFact(signIn, ldapGroupsKey) {
		filled.Groups = slices.Concat(facts[ldapGroupsKey], signIn.Groups)
	}
	return &filled
}

// ldapGroupSubject returns any member of a directory's group who has no other policies.
func ldapGroupSubject(group iam.Group) Subject {
	subject := Role{Name: group.Name, Policies: group.Policies}.subject()
	subject.ldapGroup = true
	return subject
}

// ldapGroupSubjects returns the directory's groups, sorted by name.
func (s *Snapshot) ldapGroupSubjects() []Subject {
	var subjects []Subject
	for _, name := range slices.Sorted(maps.Keys(s.State.Groups)) {
		if group := s.State.Groups[name]; group.LDAP {
			subjects = append(subjects, ldapGroupSubject(group))
		}
	}
	return subjects
}

// findInDirectory returns the directory's user or group that a login or a DN in any spelling names.
func (s *Snapshot) findInDirectory(name string) (Subject, bool) {
	if user, found := s.State.LDAPUser(name); found {
		return Subject{Credential: user.Credential()}, true
	}
	group, found := s.State.LDAPGroup(name)
	return ldapGroupSubject(group), found
}

// passesInAnotherCase reports whether a person is allowed a request after signing in with the login in another case.
func (s *Snapshot) passesInAnotherCase(subject Subject, question request) bool {
	if subject.Type != iam.TypeLDAPUser || subject.LDAP == nil || subject.LDAP.Login == "" {
		return false
	}
	typed := *subject.LDAP
	if typed.Login = strings.ToUpper(typed.Login); typed.Login == subject.LDAP.Login {
		typed.Login = strings.ToLower(typed.Login)
	}
	subject.LDAP = &typed
	return s.decide(subject, question).Allowed
}

// unseenGroups is what a verdict depends on if missesGroups.
const unseenGroups = "the person's groups, which the directory finds only by login"

// missesGroups reports whether policies may reach a subject through groups that could not be found.
func (s *Snapshot) missesGroups(subject Subject) bool {
	user := s.State.Users[subject.User]
	carriesGroups := subject.LDAP != nil && subject.LDAP.AllGroups
	return s.GroupsNeedLogin && user.LDAP && user.Login == "" && !carriesGroups
}

// restsOnGroups reports whether a question is open to a subject that may be in any groups. It is not if the subject's
// own policy, or one that its person holds directly, refuses it.
func (s *Snapshot) restsOnGroups(subject Subject, question request) bool {
	const standIn = "(any group's policy)"
	person, state := s.State.Users[subject.User], *s.State
	person.Policies, person.Groups = append(slices.Clip(person.Policies), standIn), nil
	state.Users = map[string]iam.User{subject.User: person}
	state.Policies = maps.Collect(maps.All(state.Policies))
	state.Policies[standIn] = FullAccess(s.Server)
	return iam.DecideCall(s.Server, &state, subject.Credential, question.Request).Possible()
}
