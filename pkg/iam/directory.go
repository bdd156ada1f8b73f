package iam

import (
	"net"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/backend"
)

// LDAPTransport is how a server protects its connection to a directory.
type LDAPTransport string

// The transports.
const (
	LDAPOverTLS  LDAPTransport = "tls"
	LDAPStartTLS LDAPTransport = "starttls"
	LDAPPlain    LDAPTransport = "plain"
)

// LDAPSetting is how a server finds its users and their groups in a directory.
type LDAPSetting struct {
	// Address is HOST:PORT, or with SRVRecord the name to look up.
	Address   string        `json:"address"`
	SRVRecord string        `json:"srvRecord"`
	Transport LDAPTransport `json:"transport"`
	// SkipVerify accepts any certificate from the directory.
	SkipVerify bool `json:"skipVerify"`
	// BindDN is the account that searches. Servers never return its password, and it is never encoded.
	BindDN       string `json:"bindDn"`
	BindPassword string `json:"-"`
	// In UserFilter %s is the login. In GroupFilter %d is the user's DN, and %s the login.
	UserBases      []string `json:"userBases"`
	UserFilter     string   `json:"userFilter"`
	UserAttributes []string `json:"userAttributes"`
	GroupBases     []string `json:"groupBases"`
	GroupFilter    string   `json:"groupFilter"`
}

// FindsGroupsByLogin reports whether the group filter reads the login, as it was typed.
func (s LDAPSetting) FindsGroupsByLogin() bool { return strings.Contains(s.GroupFilter, "%s") }

// OtherSpellingsShedGroups is the risk of a setting that FindsGroupsByLogin.
const OtherSpellingsShedGroups = "if the group filter minds letter case, as memberUid does, " +
	"a person who signs in with another spelling of the login escapes the groups' Denies"

// Check refuses what no server would take. Only the server can try the rest against the directory.
func (s LDAPSetting) Check() error {
	_, _, addressErr := net.SplitHostPort(s.Address)
	switch {
	case s.Address == "" || strings.Contains(s.Address, "/") || addressErr != nil && s.SRVRecord == "":
		return Errorf(InvalidInput, "the directory's address must be HOST:PORT, such as ldap.example.com:636")
	case !slices.Contains([]LDAPTransport{LDAPOverTLS, LDAPStartTLS, LDAPPlain}, s.Transport):
		return Errorf(InvalidInput, "the transport %q is not tls, starttls or plain", s.Transport)
	case (len(s.GroupBases) == 0) != (s.GroupFilter == ""):
		return Errorf(InvalidInput, "groups need both a base and a filter")
	default:
		return nil
	}
}

// CheckDirectorySupport refuses a kind of server that cannot have an LDAP directory.
func CheckDirectorySupport(server *backend.Server) error {
	if server.Federation.Directory {
		return nil
	}
	return Errorf(Unsupported, "%s cannot take its users from an LDAP directory", server.Title()).
		WithHint("Put an OpenID provider in front of the directory, and use: rcadm oidc set")
}

// ErrNoDirectory says, under a code of the caller's choice, that a server which could have a directory has none.
func ErrNoDirectory(code Code) *Error {
	return Errorf(code, "the server has no LDAP directory in force").
		WithHint("Set one with: rcadm ldap set. MinIO uses it only after a restart.")
}

// ErrOnlyDirectory returns the refusal of something that a server with a directory leaves to it, such as "add a user".
func ErrOnlyDirectory(deed string) *Error {
	return Errorf(Unsupported, "this server takes its users and groups from an LDAP directory, so it cannot %s", deed).
		WithHint("Manage people and groups in the directory, and their policies and keys here. To stop a person, " +
			"lock them there, run sts revoke --user, and then service-account remove --all-of.")
}

// KeysOfRemovedDirectory returns, sorted, the enabled keys whose users were in a directory that the server no longer
// has. They keep the policies of their people and groups, which the state does not show.
func (s *State) KeysOfRemovedDirectory() []string {
	var accessKeys []string
	for accessKey, key := range s.ServiceAccounts {
		if _, isKnown := s.Users[key.ParentUser]; !isKnown && IsDN(key.ParentUser) && key.Status != Disabled {
			accessKeys = append(accessKeys, accessKey)
		}
	}
	return NameSet(accessKeys)
}
