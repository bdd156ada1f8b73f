// Package iam is the vocabulary that the client and the server share: users, groups and keys,
// the rules for their names, the kinds of error, and the decision whether a credential may act.
package iam

import (
	"time"

	"github.com/rcadm/rcadm/pkg/policy"
)

// Status says whether a user, group or key is in force.
type Status string

// The two statuses.
const (
	Enabled  Status = "enabled"
	Disabled Status = "disabled"
)

// Check refuses any other value, the empty one too.
func (s Status) Check() error {
	if s != Enabled && s != Disabled {
		return Errorf(InvalidInput, "the status %.20q is neither enabled nor disabled", s)
	}
	return nil
}

// User is an identity that policies attach to. Its name doubles as its access key.
type User struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Policies holds the direct attachments, not those of its groups.
	Policies []string `json:"policies"`
	Groups   []string `json:"groups"`
	// LDAP marks a user of the server's directory. Its Name is a DN, it has no secret, and its Groups are only those
	// that hold a policy. Login is empty if it is not known.
	LDAP  bool   `json:"ldap,omitzero"`
	Login string `json:"login,omitzero"`
	// Respelled, unless empty, is the DN in the letter case that the directory has given it since. The user then stands
	// only for what the server keeps under the earlier spelling.
	Respelled string `json:"respelled,omitzero"`
	// Superseded marks a local user of a server with a directory. It signs in, and its policies give it nothing.
	Superseded bool `json:"superseded,omitzero"`
	// SecretKey is empty unless it came from an export. It is never encoded, so that it cannot be printed by accident.
	SecretKey string `json:"-"`
}

// Group gives its policies to its members.
type Group struct {
	Name     string   `json:"name"`
	Status   Status   `json:"status"`
	Members  []string `json:"members"`
	Policies []string `json:"policies"`
	// LDAP marks a group of the server's directory. Its Name is a DN, and its Members are only those who hold
	// a policy or key on the server.
	LDAP bool `json:"ldap,omitzero"`
	// Superseded marks a local group of a server with a directory, whose policies give nothing.
	Superseded bool `json:"superseded,omitzero"`
}

// Policy is a named document.
type Policy struct {
	Name     string           `json:"name"`
	Document *policy.Document `json:"document"`
}

// ServiceAccount is a long-lived key that acts for its parent user.
type ServiceAccount struct {
	AccessKey   string `json:"accessKey"`
	ParentUser  string `json:"parentUser"`
	Status      Status `json:"status"`
	Name        string `json:"name"`
	Description string `json:"description"`
	// ImpliedPolicy is true when the key has all of its parent's rights.
	ImpliedPolicy bool `json:"impliedPolicy"`
	// Policy narrows the parent's rights. It is nil when ImpliedPolicy is true.
	Policy *policy.Document `json:"policy"`
	// Expiration is in UTC and whole seconds; nil means never.
	Expiration *time.Time `json:"expiration"`
	// LDAP is what the server recorded of a parent in its directory. Only an export has it.
	LDAP *policy.LDAPSignIn `json:"-"`
	// SecretKey is empty unless the key was just made or came from an export. It is never encoded.
	SecretKey string `json:"-"`
}

// CredentialType says what kind of thing an access key is.
type CredentialType string

// The kinds of credential.
const (
	TypeRoot           CredentialType = "root"
	TypeUser           CredentialType = "user"
	TypeServiceAccount CredentialType = "service-account"
	TypeSession        CredentialType = "session"
	// TypeLDAPUser is a directory's user, who acts through the session that signing in gives.
	TypeLDAPUser CredentialType = "ldap-user"
	// TypeAnonymous is the caller of an unsigned request.
	TypeAnonymous CredentialType = "anonymous"
)

// Credential is whoever signs a request, with all that bears on its rights apart from the Directory.
type Credential struct {
	AccessKey string
	Type      CredentialType
	// User is the identity that it acts as: itself, or the parent of a key or session.
	User string
	// Root is true when that identity is the server's root. It is never inferred from a name.
	Root bool
	// Disabled is the key's own switch; a user's status is in the Directory.
	Disabled   bool
	Expiration *time.Time
	// Policy is a key's embedded policy or a session's policy; nil means no narrowing.
	Policy *policy.Document
	// Federation is set when an outside provider, not the Directory, vouches for User.
	Federation *Federation
	// LDAP is set when User is in the server's LDAP directory.
	LDAP *policy.LDAPSignIn
}

// isSession reports whether the requests are signed with temporary credentials.
func (c Credential) isSession() bool { return c.Type == TypeSession || c.Type == TypeLDAPUser }

// Derived reports whether the credential is a key or a session, which acts for a user.
func (c Credential) Derived() bool { return c.Type == TypeServiceAccount || c.Type == TypeSession }

// Federation is what a sign-in through an identity plugin or OpenID provider established.
type Federation struct {
	// Setting names the plugin or provider, and Terms is the bundled server's digest of it at the time.
	Setting string `json:"setting,omitempty"`
	Terms   string `json:"terms,omitempty"`
	RoleARN string `json:"roleArn,omitempty"`
	// Policies names the policies that the role or the claims granted.
	Policies []string `json:"policies"`
	// Claims feeds the jwt: condition keys.
	Claims map[string][]string `json:"claims,omitempty"`
}

// Credential returns the user as the signer of a request.
func (u User) Credential() Credential {
	if u.LDAP {
		signIn := &policy.LDAPSignIn{Login: u.Login, Groups: u.Groups}
		return Credential{AccessKey: u.Name, Type: TypeLDAPUser, User: u.Name, LDAP: signIn}
	}
	return Credential{AccessKey: u.Name, Type: TypeUser, User: u.Name}
}

// Credential returns the key as the signer of a request. The caller knows whether its parent is root.
func (k ServiceAccount) Credential(parentIsRoot bool) Credential {
	return Credential{
		AccessKey: k.AccessKey, Type: TypeServiceAccount, User: k.ParentUser, Root: parentIsRoot,
		Disabled: k.Status != Enabled, Expiration: k.Expiration, Policy: k.Policy, LDAP: k.LDAP,
	}
}
