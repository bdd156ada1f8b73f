// Package openid verifies OpenID Connect tokens and maps their claims to policies.
// The bundled server refuses a sign-in on the same checks that "rcadm oidc test" prints.
package openid

import (
	"maps"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"github.com/rcadm/rcadm/pkg/iam"
)

// Token is a JWT as it reads. Nothing in it can be trusted until Provider.Verify has passed.
type Token struct {
	raw string
	// Header and Claims hold JSON values, with numbers as json.Number.
	Header map[string]any
	Claims jwt.MapClaims
}

// Parse reads a JWT without verifying it. The error does not quote the text.
func Parse(raw string) (*Token, error) {
	if err := iam.CheckTokenSize(raw); err != nil {
		return nil, err
	}
	// The AWS tools send a token file's final newline.
	raw = strings.TrimSpace(raw)
	claims := jwt.MapClaims{}
	parsed, _, err := jwt.NewParser(jwt.WithJSONNumber()).ParseUnverified(raw, claims)
	if err != nil {
		fault := iam.Errorf(iam.InvalidInput, "the token is not a signed JWT (three base64url parts joined by dots)")
		if strings.HasPrefix(raw, "{") || strings.HasPrefix(raw, `"`) || strings.HasPrefix(raw, "Bearer ") {
			return nil, fault.WithHint(`Give the token alone: not the JSON around it, quotes or "Bearer ".`)
		}
		return nil, fault
	}
	return &Token{raw: raw, Header: parsed.Header, Claims: claims}, nil
}

// Issuer returns the iss claim, or "".
func (t *Token) Issuer() string { return t.text("iss") }

// Subject returns the sub claim, or "".
func (t *Token) Subject() string { return t.text("sub") }

func (t *Token) text(claim string) string {
	value, _ := t.Claims[claim].(string)
	return value
}

// audiences returns the aud claim as a list, which is empty if the claim is absent or malformed.
func (t *Token) audiences() []string {
	audiences, _ := t.Claims.GetAudience()
	return audiences
}

// Clients returns the client ids that MinIO would accept the token for: its audiences and its authorized party.
func (t *Token) Clients() []string {
	return iam.Without(append(t.audiences(), t.text("azp")), []string{""})
}

func (t *Token) claimNames() []string { return slices.Sorted(maps.Keys(t.Claims)) }
