package secretfile

import (
	"strings"
	"time"
)

// The variables that AWS tools read. Every format knows a credential's parts by these names.
const (
	accessKeyVariable     = "AWS_ACCESS_KEY_ID"
	secretKeyVariable     = "AWS_SECRET_ACCESS_KEY"
	sessionTokenVariable  = "AWS_SESSION_TOKEN"
	expirationVariable    = "AWS_CREDENTIAL_EXPIRATION"
	endpointVariable      = "AWS_ENDPOINT_URL"
	regionVariable        = "AWS_REGION"
	defaultRegionVariable = "AWS_DEFAULT_REGION"
)

// Credentials is a key pair or session, and where it works.
type Credentials struct {
	Endpoint     string     `json:"endpoint,omitempty"`
	Region       string     `json:"region,omitempty"`
	AccessKey    string     `json:"accessKey"`
	SecretKey    string     `json:"secretKey"`
	SessionToken string     `json:"sessionToken,omitempty"`
	Expiration   *time.Time `json:"expiration,omitempty"`
	// Replaces is the access key that these credentials renew. A file that holds it keeps its endpoint and region.
	Replaces string `json:"replaces,omitempty"`
	// OnlyCopy marks a key whose secret goes nowhere else, so that nobody has it until it is delivered.
	OnlyCopy bool `json:"onlyCopy,omitempty"`
	// Result is what the JSON format writes. Without it, that is the keys and the expiration.
	Result string `json:"-"`
}

// IsPresent reports whether there is an access key or a secret. A file may have the other half under another name.
func (c Credentials) IsPresent() bool { return c.AccessKey != "" || c.SecretKey != "" }

// IsLasting reports whether the credentials exist and are no session.
func (c Credentials) IsLasting() bool { return c.IsPresent() && c.SessionToken == "" }

// HasKeyOf reports whether the credentials have the access key of next, or the one that next replaces.
func (c Credentials) HasKeyOf(next Credentials) bool {
	return c.AccessKey != "" && (c.AccessKey == next.AccessKey || c.AccessKey == next.Replaces)
}

// isCopyOf reports whether the credentials would stop working with the others. After a sync two servers have the same
// key, so a copy with another endpoint may be the only one of a key that goes on working.
func (c Credentials) isCopyOf(other Credentials) bool {
	return c.AccessKey == other.AccessKey && c.SecretKey == other.SecretKey && c.Endpoint == other.Endpoint
}

// Variable is one environment variable.
type Variable struct{ Name, Value string }

// Variables returns the environment that makes AWS tools use the credentials. One that does not apply is empty.
func (c Credentials) Variables() []Variable {
	return append(c.signInVariables(), Variable{endpointVariable, c.Endpoint})
}

func (c Credentials) signInVariables() []Variable {
	// botocore treats any key with an expiration as a session, and then demands a token.
	expiration := ""
	if c.Expiration != nil && c.SessionToken != "" {
		expiration = c.Expiration.UTC().Format(time.RFC3339)
	}
	return []Variable{
		{accessKeyVariable, c.AccessKey},
		{secretKeyVariable, c.SecretKey},
		{sessionTokenVariable, c.SessionToken},
		{expirationVariable, expiration},
	}
}

// changes returns the variables to set in a file, and with an empty value those to remove from it.
// An endpoint or region that is not known is neither.
func (c Credentials) changes() []Variable {
	changes := c.signInVariables()
	if c.Endpoint != "" {
		changes = append(changes, Variable{endpointVariable, c.Endpoint})
	}
	if c.Region != "" {
		// The SDKs read the first, and botocore the second.
		changes = append(changes, Variable{regionVariable, c.Region}, Variable{defaultRegionVariable, c.Region})
	}
	return changes
}

// credentialsFrom is the reverse of changes.
func credentialsFrom(value func(variable string) string) Credentials {
	held := Credentials{
		AccessKey: value(accessKeyVariable), SecretKey: value(secretKeyVariable),
		SessionToken: value(sessionTokenVariable), Endpoint: value(endpointVariable), Region: value(regionVariable),
	}
	// This passes on a token from the environment, which may have none.
	if strings.HasPrefix(held.SessionToken, "$") {
		held.SessionToken = ""
	}
	if held.Region == "" {
		held.Region = value(defaultRegionVariable)
	}
	return held
}

// Overriding returns the variables with which an AWS tool would sign in as somebody else, or go to another server,
// whatever the credentials' own variables say.
func Overriding() []string {
	return []string{
		"AWS_SECURITY_TOKEN", "AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
	}
}
