package audit

import (
	"slices"
	"strings"
	"time"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Acceptance records a decision to live with a finding as it was then.
type Acceptance struct {
	Rule    Rule   `yaml:"rule" json:"rule"`
	Type    string `yaml:"type" json:"type"`
	Subject string `yaml:"subject" json:"subject"`
	Reason  string `yaml:"reason" json:"reason"`
	// Until is the last day, in UTC and as 2030-01-31, on which it holds. Without one it holds for good.
	Until string `yaml:"until,omitempty" json:"until,omitzero"`
	// Severity and Facts are the most that it covers.
	Severity Severity `yaml:"severity" json:"severity"`
	Facts    []string `yaml:"facts,omitempty" json:"facts"`
}

// Acceptances are the entries of one file.
type Acceptances struct {
	// Path is named in the fix of an entry that matches nothing.
	Path    string
	Entries []Acceptance
}

func (a Acceptance) key() findingKey { return findingKey{a.Rule, a.Type, a.Subject} }

func (a Acceptance) check() error {
	if !slices.Contains(Rules(), a.Rule) || a.Rule == UnusedAcceptance {
		return iam.Errorf(iam.InvalidInput, "%q is not a rule whose findings can be accepted", a.Rule)
	}
	for _, field := range [][2]string{{"type", a.Type}, {"subject", a.Subject}, {"reason", a.Reason}} {
		if strings.TrimSpace(field[1]) == "" {
			return iam.Errorf(iam.InvalidInput, "an acceptance needs a %s", field[0])
		}
	}
	if _, err := time.Parse(time.DateOnly, a.Until); err != nil && a.Until != "" {
		return iam.Errorf(iam.InvalidInput, "%q is not a date such as 2030-01-31", a.Until)
	}
	_, err := ParseSeverity(string(a.Severity))
	return err
}

// shortfall says why the acceptance does not cover its finding, or returns "" if it does.
func (a Acceptance) shortfall(finding Finding, now time.Time) string {
	added := iam.Without(finding.Facts, a.Facts)
	switch {
	case len(added) > 0:
		return "It has grown since it was accepted, by " + phrase.Some(added, shown) + "."
	case !a.Severity.atLeast(finding.Severity):
		return "It was accepted while it was " + string(a.Severity) + "."
	case a.Until != "" && a.Until < now.UTC().Format(time.DateOnly):
		return "Its acceptance ended on " + a.Until + "."
	default:
		return ""
	}
}

// apply moves the findings that are covered to Accepted, and adds one for each entry that matches none.
// While the roles are hidden, an entry about one may well be needed.
func (a Acceptances) apply(report Report, rolesHidden bool) Report {
	unmatched := map[findingKey]Acceptance{}
	for _, entry := range a.Entries {
		unmatched[entry.key()] = entry
	}
	open, accepted := []Finding{}, []Finding{}
	for _, finding := range report.Findings {
		entry, found := unmatched[finding.key()]
		if !found {
			open = append(open, finding)
			continue
		}
		delete(unmatched, finding.key())
		if shortfall := entry.shortfall(finding, report.Time); shortfall != "" {
			finding.Detail += " " + shortfall
			open = append(open, finding)
			continue
		}
		finding.Reason, finding.Until = entry.Reason, entry.Until
		accepted = append(accepted, finding)
	}
	for _, entry := range unmatched {
		if rolesHidden && (entry.Type == access.TypeRole || entry.Type == TypeProvider) {
			continue
		}
		subject := entry.Type + "/" + entry.Subject
		forget := step{
			verb: "audit forget", args: []string{string(entry.Rule), subject}, flags: []string{"--accepted", a.Path},
		}
		open = append(open, Finding{
			Rule: UnusedAcceptance, Severity: Low, Type: TypeAcceptance, Subject: string(entry.Rule) + " " + subject,
			Detail: "It matches no finding, and would hide this one if it came back.",
			Fix:    forget.command(nil), Facts: []string{},
		})
	}
	sortFindings(open)
	sortFindings(accepted)
	report.Findings, report.Accepted = open, accepted
	return report
}

// Accept returns the acceptance of one of the report's findings as it stands. The subject may be given as
// TYPE/SUBJECT, and must be if two findings of the rule share it. Until may be empty.
func (r Report) Accept(rule Rule, subject, reason, until string) (Acceptance, error) {
	findings := slices.Concat(r.Findings, r.Accepted)
	keys := make([]findingKey, len(findings))
	for i, finding := range findings {
		keys[i] = finding.key()
	}
	at, err := pick(keys, "finding", rule, subject)
	if err != nil {
		return Acceptance{}, err
	}
	finding := findings[at]
	entry := Acceptance{
		Rule: rule, Type: finding.Type, Subject: finding.Subject, Reason: reason, Until: until,
		Severity: finding.Severity, Facts: finding.Facts,
	}
	if err := entry.check(); err != nil {
		return Acceptance{}, err
	}
	if entry.shortfall(finding, r.Time) != "" {
		return Acceptance{}, iam.Errorf(iam.InvalidInput, "%s has passed", until)
	}
	return entry, nil
}

// pick returns the index of the one key that a rule and a subject name.
func pick(keys []findingKey, noun string, rule Rule, subject string) (int, error) {
	var found []int
	var spellings []string
	for i, key := range keys {
		switch {
		case key.rule != rule:
		case key.kind+"/"+key.subject == subject:
			return i, nil
		case key.subject == subject:
			found, spellings = append(found, i), append(spellings, key.kind+"/"+subject)
		}
	}
	switch len(found) {
	case 0:
		return 0, iam.Errorf(iam.NotFound, "there is no %s of the rule %s about %q", noun, rule, subject)
	case 1:
		return found[0], nil
	default:
		return 0, iam.Errorf(iam.InvalidInput, "%s are about %q", phrase.Count(len(found), noun), subject).
			WithHint("Write %s.", strings.Join(spellings, " or "))
	}
}
