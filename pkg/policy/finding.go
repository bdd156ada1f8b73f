package policy

import (
	"fmt"
	"slices"
	"strings"
)

// Severity says whether a finding must be fixed.
type Severity string

// An error is something that a server refuses, or accepts and reads as something else. A warning is legal but suspect.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
)

// Rule names the check behind a finding.
type Rule string

// The checks.
const (
	RuleSyntax        Rule = "syntax"
	RuleSize          Rule = "size"
	RuleStructure     Rule = "structure"
	RuleField         Rule = "field"
	RuleAction        Rule = "action"
	RuleUnknownAction Rule = "unknown-action"
	RuleResource      Rule = "resource"
	RuleCondition     Rule = "condition"
	RuleVariable      Rule = "variable"
	RuleMisread       Rule = "misread"
	RuleResourceKind  Rule = "resource-kind"
	RuleNeverMatches  Rule = "never-matches"
	RuleRedundant     Rule = "redundant"
	RuleAdmin         Rule = "admin"
)

// Finding is one fault of a policy.
type Finding struct {
	// Line and Column count from 1, Column in characters. They are 0 when no text was at hand.
	Line       int      `json:"line"`
	Column     int      `json:"column"`
	Severity   Severity `json:"severity"`
	Rule       Rule     `json:"rule"`
	Message    string   `json:"message"`
	Suggestion string   `json:"suggestion"`

	place place
	// negotiable marks what the releases that we know refuse cleanly, and a newer one may accept.
	negotiable bool
}

// place is where in a document a finding points, for want of a line and column.
type place struct {
	// offset is a byte of the text, counted from 1, when the reader knew it; the other fields are then unused.
	offset int
	// statement counts from 1; 0 is the document itself.
	statement int
	field     string
	// operator and key lead into a Condition.
	operator, key string
	// item counts from 1 in a list; 0 is the name that the list stands under.
	item int
}

func (p place) in(field string) place { return place{statement: p.statement, field: field} }

func (p place) at(index int) place {
	p.item = index + 1
	return p
}

func (p place) ofOperator(operator string) place {
	return place{statement: p.statement, field: "Condition", operator: operator}
}

func (p place) ofKey(condition Condition) place {
	p = p.ofOperator(condition.Operator)
	p.key = condition.Key
	return p
}

func (f Finding) String() string {
	text := f.Message
	switch {
	case f.Line > 0:
		text = fmt.Sprintf("line %d, column %d: %s", f.Line, f.Column, text)
	case f.place.statement > 0:
		text = fmt.Sprintf("statement %d: %s", f.place.statement, text)
	}
	if f.Suggestion != "" {
		text += " (" + f.Suggestion + ")"
	}
	return text
}

// Error is the refusal of a policy, with every fault that led to it.
type Error struct {
	Findings []Finding
}

func (e *Error) Error() string {
	const most = 5
	var parts []string
	for _, finding := range e.Findings[:min(most, len(e.Findings))] {
		parts = append(parts, finding.String())
	}
	if rest := len(e.Findings) - most; rest > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(parts, "; ")
}

// report collects findings.
type report struct {
	findings []Finding
}

// add returns the new finding, which may be amended until the next call.
func (r *report) add(severity Severity, rule Rule, at place, format string, args ...any) *Finding {
	r.findings = append(r.findings, Finding{Severity: severity, Rule: rule, Message: fmt.Sprintf(format, args...), place: at})
	return &r.findings[len(r.findings)-1]
}

func (r *report) fail(rule Rule, at place, format string, args ...any) *Finding {
	return r.add(SeverityError, rule, at, format, args...)
}

func (r *report) warn(rule Rule, at place, format string, args ...any) *Finding {
	return r.add(SeverityWarning, rule, at, format, args...)
}

// err returns the errors that no server should be left to judge, or nil.
func (r *report) err() error {
	blocking := slices.DeleteFunc(slices.Clone(r.findings), func(f Finding) bool { return f.Severity != SeverityError || f.negotiable })
	if len(blocking) == 0 {
		return nil
	}
	return &Error{Findings: blocking}
}

func (f *Finding) suggest(format string, args ...any) *Finding {
	f.Suggestion = fmt.Sprintf(format, args...)
	return f
}

// suggestName offers a replacement, if there is one.
func (f *Finding) suggestName(name string) *Finding {
	if name == "" {
		return f
	}
	return f.suggest("did you mean %q?", name)
}

func (f *Finding) leaveToServer() { f.negotiable = true }
