package audit

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/iam"
)

// factsOf spells out rights in full, a call at a time, so that any right that is added makes a new fact.
func factsOf(rights []access.Right) []string {
	var facts []string
	for _, right := range rights {
		if right.Verb == access.OwnAccount {
			continue
		}
		scope := scopeOf(right)
		for _, call := range right.Calls {
			facts = append(facts, call+scope)
		}
	}
	return facts
}

// scopeOf says where and when a right holds. Unlike the right's own phrase, it leaves nothing out.
func scopeOf(right access.Right) string {
	var scope string
	if right.Place.Path != "" {
		scope = " on " + right.Place.Path
	}
	if len(right.Place.Except) > 0 {
		scope += " except " + strings.Join(right.Place.Except, ", ")
	}
	if len(right.Place.Bundled) > 0 {
		scope += " (by the patterns " + strings.Join(right.Place.Bundled, ", ") + ")"
	}
	return scope + conditionsOf(right)
}

func conditionsOf(right access.Right) string {
	if len(right.Conditions) == 0 {
		return ""
	}
	return " " + strings.Join(right.Conditions, ", ")
}

// statementsFact changes with any statement of some policies. It is for an identity that stands for many callers. Its
// finding is about only some of them, and does not name those whom a condition excepts.
func (r *review) statementsFact(policies []string) string {
	var statements []string
	for _, name := range policies {
		if document := r.State.Policies[name].Canonical(); document != nil {
			for _, statement := range document.Statements {
				statement.Sid = ""
				encoded, _ := json.Marshal(statement) // Statements that were decoded always encode.
				statements = append(statements, string(encoded))
			}
		}
	}
	digest := sha256.Sum256([]byte(strings.Join(iam.NameSet(statements), "\n")))
	return fmt.Sprintf("policies with the digest %.8x", digest)
}

// describe gives rights as a phrase, such as "read, list on ledger; write on inbox".
func describe(rights []access.Right) string {
	var parts []string
	for _, row := range access.Rows(rights) {
		parts = append(parts, row.String())
	}
	if len(parts) > shown {
		parts = append(parts[:shown], "and more")
	}
	return strings.Join(parts, "; ")
}

// changesSomething reports whether a right goes beyond reading.
func changesSomething(right access.Right) bool {
	reading := []access.Verb{
		access.Read, access.List, access.ReadVersions, access.ListVersions, access.ReadMetadata, access.ReadSettings,
		access.ListBuckets, access.OwnAccount,
	}
	return !slices.Contains(reading, right.Verb)
}

// where returns the rights that pass a test.
func where(rights []access.Right, test func(access.Right) bool) []access.Right {
	var passed []access.Right
	for _, right := range rights {
		if test(right) {
			passed = append(passed, right)
		}
	}
	return passed
}
