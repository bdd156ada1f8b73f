package iam

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Bucket is what rcadm knows of a bucket: how it was made, and what bears on access to it.
type Bucket struct {
	Name       string `json:"name"`
	Versioned  bool   `json:"versioned"`
	ObjectLock bool   `json:"objectLock"`
	// DefaultRetention is the zero value if new objects get no retention.
	DefaultRetention Retention `json:"defaultRetention,omitzero"`
	// SettingsHidden says that the server would not show the three fields above, so that a zero one may be wrong.
	SettingsHidden bool `json:"settingsHidden,omitzero"`
	// Policy is nil if the bucket has none, or if PolicyHidden is set.
	Policy *policy.Document `json:"policy"`
	// PolicyHidden says that the server would not show the policy, so that there may be any.
	PolicyHidden bool `json:"policyHidden,omitzero"`
	// PublicAccessBlock is all false on a server that has none.
	PublicAccessBlock PublicAccessBlock `json:"publicAccessBlock,omitzero"`
}

// Retention is how long an object's version cannot be deleted. It has either Days or Years.
type Retention struct {
	// Mode is GOVERNANCE or COMPLIANCE.
	Mode  string `json:"mode"`
	Days  int    `json:"days,omitempty" xml:",omitempty"`
	Years int    `json:"years,omitempty" xml:",omitempty"`
}

// String returns a text such as "compliance, 30 days", or "" for the zero value.
func (r Retention) String() string {
	switch {
	case r == Retention{}:
		return ""
	case r.Years > 0:
		return strings.ToLower(r.Mode) + ", " + phrase.Count(r.Years, "year")
	default:
		return strings.ToLower(r.Mode) + ", " + phrase.Count(r.Days, "day")
	}
}

// PublicAccessBlock holds the switches by which a server keeps a bucket private whatever its policy says.
type PublicAccessBlock struct {
	// BlockPublicPolicy makes the server refuse a new policy that allows everybody something. A stored one stays.
	BlockPublicPolicy bool `json:"blockPublicPolicy"`
	// RestrictPublicBuckets makes it refuse unsigned requests. An Allow for everybody still serves signed ones.
	RestrictPublicBuckets bool `json:"restrictPublicBuckets"`
	// Hidden says that the server would not show the switches.
	Hidden bool `json:"hidden,omitzero"`
}

// UnmarshalJSON reads the policy as a bucket's, with its principals.
func (b *Bucket) UnmarshalJSON(data []byte) error {
	type fields Bucket
	stored := struct {
		*fields
		Policy json.RawMessage `json:"policy"`
	}{fields: (*fields)(b)}
	err := json.Unmarshal(data, &stored)
	if err == nil && stored.Policy != nil {
		b.Policy, err = policy.DecodeBucket(stored.Policy)
	}
	return err
}

// Anonymous returns the caller of an unsigned request.
func Anonymous() Credential { return Credential{Type: TypeAnonymous} }

// CheckBucketName refuses a name that S3's rules, which all of the servers follow, do not allow a bucket.
func CheckBucketName(name string) error {
	const alphabet = "abcdefghijklmnopqrstuvwxyz0123456789.-"
	isBadLabel := func(label string) bool { return label == "" || strings.Trim(label, "-") != label }
	_, notAddress := netip.ParseAddr(name)
	var fault string
	switch {
	case strings.Trim(name, alphabet) != "":
		fault = "may hold only lower-case letters, digits, dots and hyphens"
	case len(name) < 3 || len(name) > 63:
		fault = "must be 3 to 63 characters long"
	case slices.ContainsFunc(strings.Split(name, "."), isBadLabel):
		fault = "must have a letter or digit at each end, and on each side of a dot"
	case notAddress == nil:
		fault = "must not look like an IP address"
	default:
		return nil
	}
	return Errorf(InvalidInput, "the bucket name %.80q %s", name, fault)
}
