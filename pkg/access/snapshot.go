package access

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Snapshot holds a server's identity records, or as many of them as a question needs.
type Snapshot struct {
	Server *backend.Server
	State  *iam.State
	// Root is root's name, if it is known.
	Root  string
	Roles []Role
	// SignIns holds, by access key, what the server shows of the sign-in behind a key of a plugin or OpenID user.
	SignIns map[string]iam.Federation
	// GroupsNeedLogin says that a directory's user whose login is not known may be in more groups than State shows.
	GroupsNeedLogin bool
	// Notes says what could not be read. Every answer repeats it.
	Notes []string

	// unspoofed is the snapshot that Spoofed made this one from, if any.
	unspoofed *Snapshot
}

// Role is a way for an identity provider's users to get policies.
type Role struct {
	// Name is the role's ARN, or describes the claim that selects the policies. An ARN that several providers share is
	// followed by "@" and the provider.
	Name     string
	Policies []string
	// Provider is empty for the plugin's role.
	Provider string
	// Admits says who vouches for its users, one phrase for each thing that it trusts.
	Admits []string
	// UserPrefix, unless empty, starts the name of each of its users, and of nobody else.
	UserPrefix string
	// Claim, unless empty, selects the role by having the value ClaimValue.
	Claim, ClaimValue string
}

// Subject is whom a question is about.
type Subject struct {
	iam.Credential
	// Label names it for people, where its access key would not.
	Label string
	// Hidden names something that may narrow its rights and could not be read, so that "allowed" would be a guess.
	Hidden string
	// Unsettled names something unread that may either widen or narrow its rights, so that any verdict would be a guess.
	Unsettled string
	// GroupsMayDiffer marks a key or session that may still have other groups than its person has in the directory.
	GroupsMayDiffer bool
	// ldapGroup marks a directory's group, which is otherwise like a role.
	ldapGroup bool
}

// Anonymous returns the subject that stands for anybody who makes a request without signing it.
func Anonymous() Subject {
	return Subject{Credential: iam.Anonymous(), Label: string(iam.TypeAnonymous)}
}

// Find returns the user, key or role of this name. A key is known by its access key, by USER/NAME,
// or by its name alone if no other has it.
func (s *Snapshot) Find(name string) (Subject, error) {
	if user, ok := s.State.Users[name]; ok {
		return Subject{Credential: user.Credential()}, nil
	}
	var found []Subject
	for id, key := range s.State.ServiceAccounts {
		if name == id || name == key.AccessKey || name == key.ParentUser+"/"+key.Name {
			return s.keySubject(id, key), nil
		}
		if name == key.Name {
			found = append(found, s.keySubject(id, key))
		}
	}
	index := slices.IndexFunc(s.Roles, func(role Role) bool { return role.Name == name })
	if index >= 0 {
		return s.Roles[index].subject(), nil
	}
	if err := s.checkIsNoSharedARN(name); err != nil {
		return Subject{}, err
	}
	if subject, inDirectory := s.findInDirectory(name); inDirectory {
		return subject, nil
	}
	switch len(found) {
	case 0:
		return Subject{}, iam.Errorf(iam.NoSuchUser, "there is no user, key or role %q", name).
			WithHint("Name a key as USER/NAME.")
	case 1:
		return found[0], nil
	default:
		return Subject{}, iam.Errorf(iam.InvalidInput, "%d keys are named %q", len(found), name).
			WithHint("Write USER/%s.", name)
	}
}

func (s *Snapshot) checkIsNoSharedARN(name string) error {
	var meant []string
	for _, role := range s.Roles {
		if role.Name == name+"@"+role.Provider {
			meant = append(meant, role.Name)
		}
	}
	if len(meant) == 0 {
		return nil
	}
	return iam.Errorf(iam.InvalidInput, "%d providers have the role %s, each with its own policies", len(meant), name).
		WithHint("Write %s.", strings.Join(meant, " or "))
}

// keySubject labels a key by id, since a manifest's keys may have no access key yet.
func (s *Snapshot) keySubject(id string, key iam.ServiceAccount) Subject {
	if key.LDAP == nil {
		key.LDAP = s.State.Users[key.ParentUser].Credential().LDAP
	}
	credential := key.Credential(s.Root != "" && key.ParentUser == s.Root)
	credential.Federation = s.FederationOf(key)
	return Subject{Credential: credential, Label: id}
}

// FederationOf returns the policies and claims behind the key of a plugin or OpenID user. It is nil for any other key,
// and if the snapshot does not tell them.
func (s *Snapshot) FederationOf(key iam.ServiceAccount) *iam.Federation {
	if _, isLocal := s.State.Users[key.ParentUser]; isLocal || key.ParentUser == s.Root || key.LDAP != nil {
		return nil
	}
	signIn := s.SignIns[key.AccessKey]
	if len(signIn.Policies) > 0 {
		return &signIn
	}
	for _, role := range s.Roles {
		byName := role.UserPrefix != "" && strings.HasPrefix(key.ParentUser, role.UserPrefix)
		byClaim := signIn.RoleARN == "" && role.selectedBy(signIn.Claims[role.Claim])
		if byName || byClaim || role.Name == signIn.RoleARN {
			signIn.Policies = iam.NameSet(signIn.Policies, role.Policies)
		}
	}
	if len(signIn.Policies) == 0 {
		return nil
	}
	return &signIn
}

// selectedBy reports whether a claim has the role's value, alone or among others with commas between them.
func (r Role) selectedBy(claim []string) bool {
	values := strings.Split(strings.Join(claim, ","), ",")
	return r.Claim != "" && slices.ContainsFunc(values, func(value string) bool {
		return strings.TrimSpace(value) == r.ClaimValue
	})
}

func (r Role) subject() Subject {
	session := iam.Credential{Type: iam.TypeSession, Federation: &iam.Federation{Policies: r.Policies}}
	return Subject{Label: r.Name, Credential: session}
}

func (s Subject) isRole() bool { return s.Federation != nil && s.User == "" }

func (s Subject) name() string {
	if s.Label != "" {
		return s.Label
	}
	return s.AccessKey
}

func (s Subject) kind() string {
	if s.ldapGroup {
		return TypeLDAPGroup
	}
	if s.isRole() {
		return "role"
	}
	return string(s.Type)
}
