package wire

import (
	"net/http"
	"strings"

	"github.com/rcadm/rcadm/pkg/iam"
)

// MinIO's operations on the users and groups of an LDAP directory. A comment lists the query parameters.
var (
	AttachLDAPPolicies = Operation[AssociationRequest, AssociationReply]{
		Method: http.MethodPost, Path: "idp/ldap/policy/attach", SealedRequest: true, SealedReply: true,
	}
	DetachLDAPPolicies = Operation[AssociationRequest, AssociationReply]{
		Method: http.MethodPost, Path: "idp/ldap/policy/detach", SealedRequest: true, SealedReply: true,
	}
	// user, group, policy; each may repeat. If the directory is down, it succeeds and leaves out the users' groups.
	LDAPPolicyEntities = Operation[None, EntitiesReply]{
		Method: http.MethodGet, Path: "idp/ldap/policy-entities", SealedReply: true,
	}
	// listType, and all=true or repeated userDNs, which may be logins; with neither, the caller's own
	ListLDAPKeys = Operation[None, map[string]UserKeys]{
		Method: http.MethodGet, Path: "idp/ldap/list-access-keys-bulk", SealedReply: true,
	}
)

// BuriedLDAPSessionParent is BuriedSessionParent for a MinIO with a directory, whose import skips a key if its parent
// looks like a DN and is not in the directory.
const BuriedLDAPSessionParent = "revoked,session"

// Words in MinIO's errors.
const (
	// NoDirectoryWords say that it has no directory.
	NoDirectoryWords = "LDAP is not configured"
	// NoGroupSearchWords say that its directory was set without a group base.
	NoGroupSearchWords = "no Base DNs given"
	// DirectoryFailureWords begin what the directory, or the attempt to reach it, reported.
	DirectoryFailureWords = "LDAP Result Code"
)

// StoredDN returns a DN from the replies of the routes above as MinIO stores it. Those replies drop the escapes, so
// a comma or plus sign separates two parts only if an attribute's name follows.
func StoredDN(unescaped string) string {
	var escaped strings.Builder
	for i, c := range unescaped {
		if strings.ContainsRune(`"<>;\`, c) || (c == ',' || c == '+') && !startsWithAttribute(unescaped[i+1:]) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(c)
	}
	return iam.NormalDN(escaped.String())
}

func startsWithAttribute(text string) bool {
	rest := strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyz0123456789-.")
	return len(rest) < len(text) && strings.HasPrefix(rest, "=")
}
