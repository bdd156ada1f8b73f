// Package policy reads, compares, checks and evaluates IAM policy documents.
package policy

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/rcadm/rcadm/pkg/backend"
)

// Dialect names a kind of server.
type Dialect = backend.Product

// The servers that rcadm knows.
const (
	MinIO   = backend.MinIO
	RustFS  = backend.RustFS
	Bundled = backend.Bundled
)

// Version is the only version of the policy language that the servers accept.
const Version = "2012-10-17"

// MaxSize is the most bytes that a policy may take.
const MaxSize = 20 << 10

// Document is a policy. It is never changed once parsed, so goroutines may share it.
type Document struct {
	Version    string
	ID         string
	Statements []Statement

	// unreadable is set when a server stored something that the fields above cannot hold.
	unreadable *unreadable
	// file is set by ParseFile, so that later checks can point into the text.
	file *file
}

// file is the text that a Document was parsed from.
type file struct {
	name string
	text []byte
	kind kind
}

// unreadable is a stored policy that rcadm cannot represent, kept as it came.
type unreadable struct {
	source []byte
	cause  string
}

// Effect says whether a statement grants or refuses.
type Effect string

// The two effects.
const (
	Allow Effect = "Allow"
	Deny  Effect = "Deny"
)

// Statement is one rule of a Document. It has Actions or NotActions, and at most one of Resources and NotResources.
type Statement struct {
	Sid    string
	Effect Effect
	// Principals are the patterns of the access keys that a bucket policy's statement is about. Services are those
	// that it lists under Service. Both are empty in an identity policy, which is about whoever holds it.
	Principals, Services []string
	Actions              []string
	NotActions           []string
	Resources            []string
	NotResources         []string
	// Conditions must all hold.
	Conditions []Condition
}

// Condition tests one key of a request against a list of values.
type Condition struct {
	// Operator is as written, with any ForAnyValue: or ForAllValues: prefix and IfExists suffix.
	Operator string   `json:"operator"`
	Key      string   `json:"key"`
	Values   []string `json:"values"`
}

// Empty reports whether the document is nil or has no statements. An unreadable document is not empty.
func (d *Document) Empty() bool { return d == nil || d.unreadable == nil && len(d.Statements) == 0 }

// HasDeny reports whether any statement is a Deny. A nil document has none.
func (d *Document) HasDeny() bool {
	return d != nil && slices.ContainsFunc(d.Statements, func(statement Statement) bool { return statement.Effect == Deny })
}

// Unreadable says why a stored document could not be understood, or returns "".
// Such a document denies every request, and is encoded again exactly as it came.
func (d *Document) Unreadable() string {
	if d == nil || d.unreadable == nil {
		return ""
	}
	return d.unreadable.cause
}

// Merge returns one document with the statements of all. If one of them is unreadable, so is the result.
func Merge(documents ...*Document) *Document {
	merged := &Document{Version: Version}
	for _, document := range documents {
		if document.Unreadable() != "" {
			return document
		}
		if document != nil {
			merged.Statements = append(merged.Statements, document.Statements...)
		}
	}
	return merged
}

// MarshalJSON returns compact JSON in the one spelling that every server accepts.
func (d Document) MarshalJSON() ([]byte, error) {
	if d.unreadable != nil {
		return slices.Clone(d.unreadable.source), nil
	}
	return encode(struct {
		Version   string
		ID        string `json:",omitempty"`
		Statement []Statement
	}{Version, d.ID, append([]Statement{}, d.Statements...)})
}

// MarshalJSON returns the statement as it stands in a document.
func (s Statement) MarshalJSON() ([]byte, error) {
	conditions := map[string]map[string]conditionValues{}
	for _, condition := range s.Conditions {
		if conditions[condition.Operator] == nil {
			conditions[condition.Operator] = map[string]conditionValues{}
		}
		if _, repeated := conditions[condition.Operator][condition.Key]; repeated {
			message := "a statement tests " + condition.Key + " twice with " + condition.Operator
			return nil, &Error{Findings: []Finding{{Message: message}}}
		}
		conditions[condition.Operator][condition.Key] = condition.Values
	}
	var principal *principalJSON
	if s.hasPrincipal() {
		principal = &principalJSON{sortedSet(s.Principals), sortedSet(s.Services)}
	}
	return encode(struct {
		Sid         string `json:",omitempty"`
		Effect      Effect
		Principal   *principalJSON                        `json:",omitempty"`
		Action      []string                              `json:",omitempty"`
		NotAction   []string                              `json:",omitempty"`
		Resource    []string                              `json:",omitempty"`
		NotResource []string                              `json:",omitempty"`
		Condition   map[string]map[string]conditionValues `json:",omitempty"`
	}{s.Sid, s.Effect, principal, s.Actions, s.NotActions, s.Resources, s.NotResources, conditions})
}

// conditionValues encodes a lone value as a scalar, since RustFS refuses a list for numbers and dates,
// and drops repeats, since MinIO refuses those.
type conditionValues []string

func (v conditionValues) MarshalJSON() ([]byte, error) {
	distinct := sortedSet(v)
	if len(distinct) == 1 {
		return encode(distinct[0])
	}
	return encode(append([]string{}, distinct...))
}

// encode leaves <, > and & alone, as the servers' size limits count bytes.
func encode(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

func sortedSet(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

func compactJSON(data []byte) ([]byte, error) {
	var out bytes.Buffer
	err := json.Compact(&out, data)
	return out.Bytes(), err
}
