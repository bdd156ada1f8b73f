package iam

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

// IsOpenIDUser reports whether a name has the form that a server gives to an OpenID user.
func IsOpenIDUser(name string) bool {
	digest, err := base64.RawURLEncoding.DecodeString(name)
	return strings.HasPrefix(name, OpenIDUserPrefix) || err == nil && len(digest) == sha256.Size
}
