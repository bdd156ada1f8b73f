package grant

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Recognize returns the grants from which Policy makes this document on this server.
// It reports false for any other document, however close.
func Recognize(server *backend.Server, stored *policy.Document) ([]Grant, bool) {
	return Writer(Policy).Recognize(server, stored)
}

// Recognize returns the grants from which the writer makes this document on this server.
func (write Writer) Recognize(server *backend.Server, stored *policy.Document) ([]Grant, bool) {
	if stored.Empty() {
		return nil, false
	}
	grants := mentioned(stored.Statements)
	if !policy.Equal(stored, write(server, grants)) {
		return nil, false
	}
	return grants, true
}

// Mentioned returns the grants that a document was made from, if Policy made it, on any server.
func Mentioned(stored *policy.Document) []Grant {
	if stored.Empty() {
		return nil
	}
	return mentioned(stored.Statements)
}

// mentioned returns the grants that the statements were made from, if a builder made them.
func mentioned(statements []policy.Statement) []Grant {
	verbOf := map[string]Verbs{
		"s3:GetObject": Read, "s3:ListBucket": List, "s3:PutObject": Write, "s3:DeleteObject": Delete,
	}
	var grants []Grant
	for _, statement := range statements {
		var verbs Verbs
		for _, action := range statement.Actions {
			verbs |= verbOf[action]
		}
		for _, pattern := range placePatterns(statement) {
			place, err := ParsePlace(strings.TrimSuffix(pattern, "*"))
			if err == nil && statement.Effect == policy.Allow {
				grants = append(grants, Grant{verbs, place})
			}
		}
	}
	return Merge(grants)
}

// placePatterns returns where a statement applies, as BUCKET or BUCKET/PREFIX*.
func placePatterns(statement policy.Statement) []string {
	limit := slices.IndexFunc(statement.Conditions, func(c policy.Condition) bool { return c.Key == prefixKey })
	var patterns []string
	for _, resource := range statement.Resources {
		resource = strings.TrimPrefix(resource, arnPrefix)
		if limit < 0 {
			patterns = append(patterns, resource)
			continue
		}
		for _, prefix := range statement.Conditions[limit].Values {
			patterns = append(patterns, resource+"/"+prefix)
		}
	}
	return patterns
}
