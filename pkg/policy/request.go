package policy

import (
	"strconv"
	"strings"
	"time"

	"github.com/rcadm/rcadm/pkg/backend"
)

// Request is what a policy is asked about.
type Request struct {
	// Server says whose reading of a policy applies, since the servers read some statements differently.
	Server *backend.Server
	// Dialect is used when Server is nil, and stands for the newest release of that product.
	Dialect Dialect
	Action  string
	// Bucket and Object are empty where the action has none.
	Bucket, Object string
	Principal      Principal
	Now            time.Time
	// Context holds the facts of the request by condition key, such as aws:SourceIp and s3:prefix.
	// Keys that Principal or Now answers are never read from it.
	Context map[string][]string
	// Partial says that a key missing from Context is unknown, rather than absent.
	// A key that is listed without values is absent either way.
	Partial bool
}

func (r *Request) server() *backend.Server {
	if r.Server != nil {
		return r.Server
	}
	return backend.Newest(r.Dialect)
}

// Principal is who asks.
type Principal struct {
	AccessKey string
	// Anonymous is true for an unsigned request, which has no access key and no name.
	Anonymous bool
	// Name is the user, or the parent of a key or session.
	Name string
	// Root is true when Name is the server's root.
	Root bool
	// ServiceAccount and Session say what kind of key acts for Name, if any.
	ServiceAccount, Session bool
	Groups                  []string
	// Claims is what an identity provider said, by claim name.
	Claims map[string][]string
	// ClaimsUnknown says that there may be claims that were not read. An empty Name is then unknown too.
	ClaimsUnknown bool
	// LDAP is set when Name is the DN of a directory's user.
	LDAP *LDAPSignIn
}

// values is what a request holds under one condition key.
// A single value needs no slice, so that a look-up does not allocate.
type values struct {
	one     string
	many    []string
	count   int
	unknown bool
}

func oneValue(value string) values    { return values{one: value, count: 1} }
func manyValues(list []string) values { return values{many: list, count: len(list)} }

func (v values) at(i int) string {
	if v.many == nil {
		return v.one
	}
	return v.many[i]
}

// lookUp returns the values that the server would give a condition key.
func (r *Request) lookUp(key string) values {
	switch {
	case DescribesPrincipal(key):
		return r.principalValues(key)
	case key == "aws:CurrentTime":
		return oneValue(r.Now.UTC().Format(time.RFC3339))
	case key == "aws:EpochTime":
		return oneValue(strconv.FormatInt(r.Now.Unix(), 10))
	}
	key = canonicalKey(key)
	list, given := r.Context[key]
	traits := &r.server().Evaluation
	switch {
	case key == "aws:SecureTransport" && traits.OnlyS3SeesTLS && familyOf(r.Action) != familyS3:
		return oneValue("false")
	case traits.NeverSet.Has(baseKey(key)):
		return values{}
	case !given && r.mayCarry(key):
		return values{unknown: true}
	case len(list) == 0 && traits.EmptyWhenAbsent.Has(key):
		return oneValue("")
	}
	return manyValues(list)
}

// mayCarry reports whether the request may have a value that Context does not give.
func (r *Request) mayCarry(key string) bool {
	switch {
	case !r.Partial:
		return false
	case key == "s3:prefix" || key == "s3:delimiter" || key == "s3:max-keys":
		return strings.HasPrefix(r.Action, "s3:ListBucket")
	default:
		return !strings.HasPrefix(key, "s3:") || familyOf(r.Action) == familyS3
	}
}

const issuerKey = "jwt:iss"

func (r *Request) principalValues(key string) values {
	principal := &r.Principal
	namespace, name, _ := strings.Cut(key, ":")
	traits := &r.server().Evaluation
	switch {
	case traits.DroppedClaims.Has(key):
		return values{}
	case key == issuerKey && traits.SessionIssuer != "" && len(principal.Claims) > 0:
		return oneValue(traits.SessionIssuer)
	}
	if !traits.KeysShareNamespace {
		switch {
		case namespace == "ldap":
			return values{}
		case namespace == "jwt":
			return principal.claim(name)
		case name == "groups":
			return manyValues(principal.Groups)
		}
	}
	if found, differs := r.ldapValues(name); differs {
		return found
	}
	switch name {
	case "username", "userid":
		return principal.name()
	case "principaltype":
		return oneValue(r.principalType())
	}
	return principal.claim(name)
}

func (p *Principal) name() values {
	if p.Name == "" && p.ClaimsUnknown {
		return values{unknown: true}
	}
	return oneValue(p.Name)
}

func (p *Principal) claim(name string) values {
	list, given := p.Claims[name]
	if !given && p.ClaimsUnknown {
		return values{unknown: true}
	}
	return manyValues(list)
}

func (r *Request) principalType() string {
	derived := r.Principal.ServiceAccount || r.Principal.Session
	switch {
	case r.Principal.Anonymous:
		return "Anonymous"
	case r.Principal.Root && (!derived || r.server().Evaluation.RootKeysAreAccount):
		return "Account"
	case derived:
		return "AssumedRole"
	default:
		return "User"
	}
}

// Values returns what the request holds under a condition key.
func (r *Request) Values(key string) []string {
	found := r.lookUp(key)
	list := make([]string, found.count)
	for i := range list {
		list[i] = found.at(i)
	}
	return list
}
