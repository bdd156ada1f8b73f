package audit

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rcadm/rcadm/pkg/access/query"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Report is the outcome of a review. It holds no secret.
type Report struct {
	// Endpoint is the server's URL. It is empty for a manifest.
	Endpoint string `json:"endpoint"`
	// Manifests names the files that were reviewed in place of a server.
	Manifests []string `json:"manifests,omitzero"`
	// Server is the product and release by whose rules Access was worked out.
	Server string    `json:"server"`
	Time   time.Time `json:"time"`
	// Findings are the open ones, the gravest first.
	Findings []Finding `json:"findings"`
	// Accepted are those that an Acceptance covers.
	Accepted []Finding     `json:"accepted"`
	Buckets  []string      `json:"buckets"`
	Access   []query.Entry `json:"access"`
	// SecondFactors lists the users who have one. It is nil if the server has none, or does not say.
	SecondFactors []string `json:"secondFactors,omitzero"`
	// Unseen says, in sentences, what the review could not cover.
	Unseen []string `json:"unseen"`
}

// Subject names what was reviewed: the endpoint, or else the manifests.
func (r Report) Subject() string { return cmp.Or(r.Endpoint, strings.Join(r.Manifests, ", ")) }

// Count returns how many open findings have exactly this severity.
func (r Report) Count(severity Severity) int {
	count := 0
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			count++
		}
	}
	return count
}

// Reaches reports whether an open finding is at least this grave.
func (r Report) Reaches(severity Severity) bool {
	return slices.ContainsFunc(r.Findings, func(finding Finding) bool { return finding.Severity.atLeast(severity) })
}

// Finding is one thing that deserves a decision. A report has at most one for a rule, type and subject.
type Finding struct {
	Rule     Rule     `json:"rule"`
	Severity Severity `json:"severity"`
	// Type says what Subject names: a type of access.Identity, or TypeBucket, TypePolicy and so on.
	Type    string `json:"type"`
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
	// Fix is a POSIX shell command that removes the finding, or for a manifest, the edit that does.
	// It is empty where no command can, and then Detail says what to do.
	Fix string `json:"fix"`
	// Facts spell out how far the finding goes. An Acceptance covers only the facts that it lists.
	Facts []string `json:"facts"`
	// Reason and Until are those of the Acceptance that covers it.
	Reason string `json:"reason,omitzero"`
	Until  string `json:"until,omitzero"`

	// buckets are those whose repair is part of Fix. It is worked out last, when all rules have had their say.
	buckets []string
}

// The types of subject that are not identities.
const (
	TypeBucket     = "bucket"
	TypePolicy     = "policy"
	TypeProvider   = "provider"
	TypeServer     = "server"
	TypeAcceptance = "acceptance"
)

// findingKey is what a finding is known by, from one review to the next.
type findingKey struct {
	rule          Rule
	kind, subject string
}

func (f Finding) key() findingKey { return findingKey{f.Rule, f.Type, f.Subject} }

func sortFindings(findings []Finding) {
	rules := Rules()
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(
			a.Severity.rank()-b.Severity.rank(),
			slices.Index(rules, a.Rule)-slices.Index(rules, b.Rule),
			strings.Compare(a.Type, b.Type),
			strings.Compare(a.Subject, b.Subject),
		)
	})
}

// Severity is how grave a finding is.
type Severity string

// The severities.
const (
	High   Severity = "high"
	Medium Severity = "medium"
	Low    Severity = "low"
)

// Severities returns them all, the gravest first.
func Severities() []Severity { return []Severity{High, Medium, Low} }

// ParseSeverity refuses any text that is not a severity.
func ParseSeverity(text string) (Severity, error) {
	if Severity(text).rank() < 0 {
		return "", iam.Errorf(iam.InvalidInput, "a severity is high, medium or low, not %q", text)
	}
	return Severity(text), nil
}

func (s Severity) rank() int { return slices.Index(Severities(), s) }

func (s Severity) atLeast(other Severity) bool { return s.rank() <= other.rank() }

// Rule names a kind of finding. Scripts and files of acceptances rely on its values.
type Rule string

// The rules. docs/review.md describes each.
const (
	PublicBucket     Rule = "public-bucket"
	OpenRole         Rule = "open-role"
	Admin            Rule = "admin"
	CanBecomeAdmin   Rule = "can-become-admin"
	RootKey          Rule = "root-key"
	BucketTakeover   Rule = "bucket-takeover"
	DefeatedDeny     Rule = "defeated-deny"
	SpoofableLimit   Rule = "spoofable-limit"
	KeyCanWiden      Rule = "key-can-widen"
	StrayDN          Rule = "stray-dn"
	Unknown          Rule = "unknown"
	AdminRights      Rule = "admin-rights"
	BucketReset      Rule = "bucket-reset"
	MissingPolicy    Rule = "missing-policy"
	Stale            Rule = "stale"
	KeyExpiresSoon   Rule = "key-expires-soon"
	KeyNeverExpires  Rule = "key-never-expires"
	UnusedPolicy     Rule = "unused-policy"
	EmptyIdentity    Rule = "empty-identity"
	UnusedAcceptance Rule = "unused-acceptance"
)

// Rules returns every rule, in the order in which findings of one severity are listed.
func Rules() []Rule {
	return []Rule{
		PublicBucket, OpenRole, Admin, CanBecomeAdmin, RootKey, BucketTakeover, DefeatedDeny, SpoofableLimit,
		KeyCanWiden, StrayDN, Unknown, AdminRights, BucketReset, MissingPolicy, Stale, KeyExpiresSoon, KeyNeverExpires,
		UnusedPolicy, EmptyIdentity, UnusedAcceptance,
	}
}
