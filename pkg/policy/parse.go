package policy

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/rcadm/rcadm/internal/phrase"
)

// Parse reads a policy that a person wrote. It refuses whatever is a mistake on every server, with a *Error that
// gives each fault's line and column. Spellings that only some servers take, such as a missing Version, are accepted,
// because MarshalJSON writes the portable one. Check judges the result for one server.
func Parse(data []byte) (*Document, error) {
	source, _ := readSource(data, MaxSize)
	source.locateFindings()
	if err := source.err(); err != nil {
		return nil, err
	}
	return source.document, nil
}

// UnmarshalJSON reads a policy that a server stored, which may have no statements. Valid JSON never fails:
// what cannot be understood makes the document Unreadable, so that one odd policy does not hide the others.
func (d *Document) UnmarshalJSON(data []byte) error {
	source := &source{data: data}
	if source.decode() && source.root.kind == 'n' {
		return nil
	}
	if len(source.findings) == 0 {
		*d = *source.document
		return nil
	}
	compact, err := compactJSON(data)
	if err != nil {
		return err
	}
	*d = Document{Version: Version, unreadable: &unreadable{compact, source.findings[0].Message}}
	return nil
}

// source is the text of a policy, with as much of a Document as could be made of it.
type source struct {
	report
	data     []byte
	root     node
	document *Document
}

// readSource finds what is a mistake on every server. It reports false when the text is too broken,
// or longer than limit, to look for further faults.
func readSource(data []byte, limit int) (*source, bool) {
	s := &source{data: bytes.TrimPrefix(data, []byte("\uFEFF"))}
	if len(s.data) > MaxSize {
		s.failAt(RuleSize, 0, "the policy is %d bytes long; the limit is %d (20 KiB)", len(s.data), MaxSize).
			suggest("split it into several policies")
	}
	if len(s.data) > limit || !s.decode() || s.root.kind != '{' {
		return s, false
	}
	if len(s.document.Statements) == 0 {
		s.fail(RuleStructure, place{field: "Statement"}, "the policy has no statements").
			suggest("add one: a key with an empty policy may inherit everything")
	}
	for at, statement := range s.statements() {
		checkGrammar(&s.report, at, statement)
	}
	return s, true
}

// statements yields the statements that were JSON objects.
func (s *source) statements() iter.Seq2[place, *Statement] {
	return func(yield func(place, *Statement) bool) {
		list, _ := s.root.member("Statement")
		for i := range s.document.Statements {
			if list.items()[i].kind == '{' && !yield(place{statement: i + 1}, &s.document.Statements[i]) {
				return
			}
		}
	}
}

// locateFindings gives each finding its line and column, and puts them in the order of the text.
func (s *source) locateFindings() {
	for i := range s.findings {
		at := &s.findings[i].place
		at.offset = s.root.locate(*at) + 1
	}
	slices.SortStableFunc(s.findings, func(a, b Finding) int { return a.place.offset - b.place.offset })
	line, column, done := 1, 1, 0
	for i := range s.findings {
		finding := &s.findings[i]
		for ; done < min(finding.place.offset-1, len(s.data)); done++ {
			if s.data[done] == '\n' {
				line, column = line+1, 1
			} else if utf8.RuneStart(s.data[done]) {
				column++
			}
		}
		finding.Line, finding.Column = line, column
	}
}

func (s *source) failAt(rule Rule, offset int, format string, args ...any) *Finding {
	return s.fail(rule, place{offset: offset + 1}, format, args...)
}

// decode reports whether the text is JSON.
func (s *source) decode() bool {
	root, fault := readTree(s.data)
	if fault != nil {
		s.failAt(RuleSyntax, fault.offset, "%s", fault.message)
		return false
	}
	s.root, s.document = root, &Document{}
	for _, member := range s.fields(root, "a policy", "Version", "Statement", "ID", "Id") {
		switch member.name {
		case "Version":
			if s.document.Version = s.text(member); s.document.Version != "" && s.document.Version != Version {
				s.failAt(RuleStructure, member.offset, "the version %q is not supported", member.text).suggestName(Version)
			}
		case "ID", "Id":
			s.document.ID = s.text(member)
		case "Statement":
			if member.kind == 'n' {
				continue
			}
			for _, item := range member.items() {
				s.document.Statements = append(s.document.Statements, s.statement(item))
			}
		}
	}
	return true
}

func (s *source) statement(object node) Statement {
	var statement Statement
	for _, member := range s.fields(object, "a statement", "Sid", "Effect", "Action", "NotAction", "Resource", "NotResource", "Condition") {
		switch member.name {
		case "Sid":
			statement.Sid = s.text(member)
		case "Effect":
			statement.Effect = Effect(s.text(member))
		case "Action":
			statement.Actions = s.texts(member)
		case "NotAction":
			statement.NotActions = s.texts(member)
		case "Resource":
			statement.Resources = s.texts(member)
		case "NotResource":
			statement.NotResources = s.texts(member)
		case "Condition":
			statement.Conditions = s.conditions(member)
		}
	}
	return statement
}

func (s *source) conditions(block node) []Condition {
	if block.kind == 'n' {
		return nil
	}
	var conditions []Condition
	for _, operator := range s.members(block, "Condition") {
		if operator.kind == '{' && len(operator.children) == 0 {
			s.failAt(RuleMisread, operator.nameOffset, "%q tests no key, so it would restrict nothing", operator.name)
		}
		for _, key := range s.members(operator, strconv.Quote(operator.name)) {
			condition := Condition{Operator: operator.name, Key: key.name}
			for _, item := range key.items() {
				if item.kind == '{' || item.kind == '[' || item.kind == 'n' {
					s.failAt(RuleStructure, item.offset, "a value of %q must be a string, a number or a boolean", key.name)
				}
				condition.Values = append(condition.Values, item.text)
			}
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

// members returns the members of an object, without repeats.
func (s *source) members(object node, what string) []node {
	if object.kind != '{' {
		s.failAt(RuleStructure, object.offset, "%s must be a JSON object", what)
		return nil
	}
	seen := make(map[string]bool, len(object.children))
	members := make([]node, 0, len(object.children))
	for _, member := range object.children {
		if seen[member.name] {
			s.failAt(RuleField, member.nameOffset, "%q appears twice, and a server may keep only one", member.name).suggest("merge the two")
			continue
		}
		seen[member.name] = true
		members = append(members, member)
	}
	return members
}

// fields is members for an object with fixed names. A misspelt one is reported and then renamed,
// so that the faults inside it are found too, and it is not also reported as missing.
func (s *source) fields(object node, what string, known ...string) []node {
	taken := slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		_, present := object.member(name)
		return !present
	})
	for i := range object.children {
		member := &object.children[i]
		switch {
		case object.kind != '{' || slices.Contains(known, member.name):
		case member.name == "Principal" || member.name == "NotPrincipal":
			s.failAt(RuleField, member.nameOffset, "%s belongs in a bucket policy; here MinIO would ignore it, and RustFS refuses it", member.name).
				suggest("remove it, and attach the policy to the user or group instead")
		default:
			meant := phrase.Nearest(member.name, known)
			s.failAt(RuleField, member.nameOffset, "unknown field %q", member.name).suggestName(meant)
			if meant != "" && !slices.Contains(taken, meant) {
				member.name, taken = meant, append(taken, meant)
			}
		}
	}
	return s.members(object, what)
}

func (s *source) text(member node) string {
	if member.kind == '"' {
		return member.text
	}
	if member.kind != 'n' {
		s.failAt(RuleStructure, member.offset, "%s must be a string", member.name)
	}
	return ""
}

func (s *source) texts(member node) []string {
	if member.kind == 'n' {
		return nil
	}
	var texts []string
	for _, item := range member.items() {
		if item.kind != '"' {
			s.failAt(RuleStructure, item.offset, "%s must be a string or a list of strings", member.name)
			continue
		}
		texts = append(texts, item.text)
	}
	return texts
}
