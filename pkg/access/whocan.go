package access

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Roster lists who can do something.
type Roster struct {
	Action     string         `json:"action"`
	Resource   string         `json:"resource"`
	Dialect    policy.Dialect `json:"dialect"`
	Identities []Holder       `json:"identities"`
	Notes      []string       `json:"notes"`
}

// Holder is an identity that can, or may be able to.
type Holder struct {
	// Type is root, user, ldap-user, service-account, role, ldap-group or anonymous. It is session for the sessions of
	// a user who gets further by them.
	Type string `json:"type"`
	Name string `json:"name"`
	// Parent is a key's user.
	Parent string `json:"parent"`
	Path   Path   `json:"path"`
	// Where is a part of the resource on which it can, when it cannot on all of it. There may be other parts.
	Where string `json:"where"`
	// Except lists parts that a Deny or NotResource takes out.
	Except []string `json:"except"`
	// Conditional marks a right that holds only for some requests, or that could not be confirmed.
	// Conditions says which.
	Conditional bool     `json:"conditional"`
	Conditions  []string `json:"conditions"`
}

// WhoCan lists root, the users, keys and roles, and the anonymous caller, if they can do something. A bucket, a folder
// or a pattern stands for anything in it: whoever can act on some part is listed, with that part.
func (s *Snapshot) WhoCan(question Question) (Roster, error) {
	asked, err := question.parse(s.Server, true)
	if err != nil {
		return Roster{}, err
	}
	roster := Roster{
		Action: asked.Action, Resource: resourceOf(asked.Request), Dialect: s.Server.Product,
		Notes: append(s.notesOn(asked), s.noteOnUnreadBuckets()...),
	}
	if s.Root == "" {
		roster.Notes = append(roster.Notes, "Root can do anything, and is not listed.")
	}
	purge, mayPurge := s.asPurge(asked)
	if asked.Action == purge.Action {
		asked = purge
	}
	roster.Identities = s.holdersOf(asked)
	if mayPurge && !asked.purges {
		roster.Notes = append(roster.Notes, s.noteOnPurges(roster.Identities, s.holdersOf(purge))...)
	}
	roster.Notes = append(roster.Notes, s.noteOnOtherHolders(asked, roster.Identities)...)
	roster.Notes = append(roster.Notes, s.noteOnSpoofers(asked, roster.Identities)...)
	if !asked.Self && hasSelfService(s.Server, asked.Action) {
		roster.Notes = append(roster.Notes, "More identities may do this to their own accounts: ask with --self.")
	}
	return roster, nil
}

func (s *Snapshot) holdersOf(question request) []Holder {
	holders, finder := []Holder{}, newFinder(s, question)
	for _, subject := range s.subjects() {
		if found := finder.find(subject); found.Possible() {
			holders = append(holders, holderOf(subject, found))
		}
	}
	return append(holders, s.escapingHolders(finder, holders)...)
}

// noteOnPurges names those who can destroy by a forced delete what they may not delete.
func (s *Snapshot) noteOnPurges(deleters, purgers []Holder) []string {
	const shown = 4
	limits := map[Identity][]string{}
	for _, holder := range deleters {
		limits[Identity{Type: holder.Type, Name: holder.Name}] = holder.Except
	}
	var names []string
	for _, holder := range purgers {
		except, listed := limits[Identity{Type: holder.Type, Name: holder.Name}]
		if !listed || len(iam.Without(except, holder.Except)) > 0 {
			names = append(names, holder.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	const note = "On %s a forced delete (mc rm --purge) lets these destroy more than is shown: %s. Ask about %s."
	return []string{fmt.Sprintf(note, s.Server.Title(), phrase.Some(names, shown), backend.ForcedDelete)}
}

func holderOf(subject Subject, found finding) Holder {
	identity := subject.Identity()
	return Holder{
		Type: identity.Type, Name: identity.Name, Parent: identity.Parent, Path: pathOf(subject, found.Verdict),
		Where: found.where, Except: found.except,
		Conditional: !found.Allowed || len(found.conditions) > 0, Conditions: found.conditions,
	}
}

// conditions describes what a right depends on:
// the conditions of the statements that grant it, and any Deny that may apply.
func (d decision) conditions() []string {
	var conditions []string
	if d.unseen != "" {
		conditions = append(conditions, "depends on "+d.unseen)
	}
	if restsOnUnreadBucket(d.Verdict) {
		conditions = append(conditions, fmt.Sprintf("depends on %s, which could not be read", d.Source))
	}
	// One grant comes from the identity's policies, and one from the credential's own.
	var grants [2]grant
	d.eachMatch(func(source iam.Source, _ int, statement *policy.Statement, match policy.Match) {
		statement = d.withoutSettledVersion(statement)
		kept := &grants[0]
		if source.Own {
			kept = &grants[1]
		}
		switch {
		case match.Outcome < policy.Undecided:
		case statement.Effect != policy.Allow:
			// A Deny without conditions is here only if an unread bucket policy may get past it.
			if requirements := describeRequirements(statement, match); requirements != "" {
				conditions = append(conditions, "unless "+requirements)
			}
		case grant{statement, match}.surerThan(*kept):
			*kept = grant{statement, match}
		}
	})
	for _, kept := range grants {
		if kept.statement != nil && (len(kept.statement.Conditions) > 0 || kept.match.Outcome == policy.Undecided) {
			conditions = append(conditions, "if "+describeRequirements(kept.statement, kept.match))
		}
	}
	return iam.NameSet(conditions)
}

// citingAllow returns the verdict with an Allow as its source. A verdict that is undecided may cite the Deny or
// the unread policy that makes it so, which is not what the right comes through.
func (d decision) citingAllow() iam.Verdict {
	if d.asSeen.Allowed {
		d.Source, d.Statement = d.asSeen.Source, d.asSeen.Statement
		return d.Verdict
	}
	verdict, allow, citesDeny := d.Verdict, d.Verdict, false
	var surest grant
	d.eachMatch(func(source iam.Source, index int, statement *policy.Statement, match policy.Match) {
		switch {
		case statement.Effect != policy.Allow:
			citesDeny = citesDeny || source == verdict.Source && index == verdict.Statement
		case match.Outcome >= policy.Undecided && grant{statement, match}.surerThan(surest):
			surest = grant{statement, match}
			allow.Source, allow.Statement = source, index
		}
	})
	if citesDeny {
		return allow
	}
	return verdict
}

// withoutSettledVersion leaves out the tests of a version that the call cannot name, which limit nothing.
func (d decision) withoutSettledVersion(statement *policy.Statement) *policy.Statement {
	version, settled := d.Request.Context[versionKey]
	if !settled || len(version) > 0 {
		return statement
	}
	shorter := *statement
	testsVersion := func(c policy.Condition) bool { return c.Key == versionKey }
	shorter.Conditions = slices.DeleteFunc(slices.Clone(statement.Conditions), testsVersion)
	return &shorter
}

// grant is an Allow that applies to a request, or may.
type grant struct {
	statement *policy.Statement
	match     policy.Match
}

// surerThan prefers a grant that certainly applies, and then the one with fewer conditions.
func (g grant) surerThan(other grant) bool {
	if other.statement == nil {
		return true
	}
	fewerConditions := len(other.statement.Conditions) - len(g.statement.Conditions)
	return cmp.Or(cmp.Compare(g.match.Outcome, other.match.Outcome), fewerConditions) > 0
}

// describeRequirements says what must hold for a statement to apply.
func describeRequirements(statement *policy.Statement, match policy.Match) string {
	var parts []string
	if match.Outcome == policy.Undecided && match.Condition == nil {
		parts = append(parts, "${"+match.Missing+"} fits the resource")
	}
	for _, condition := range statement.Conditions {
		parts = append(parts, describe(condition))
	}
	return strings.Join(parts, " and ")
}
