package access

import (
	"fmt"
	"strings"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Verdict is the short answer to a question.
type Verdict string

// The verdicts. Depends means that what is known does not settle the question.
const (
	Allowed Verdict = "allowed"
	Denied  Verdict = "denied"
	Depends Verdict = "depends"
)

func verdictOf(verdict iam.Verdict) Verdict {
	switch {
	case verdict.Allowed:
		return Allowed
	case verdict.Possible():
		return Depends
	default:
		return Denied
	}
}

// Answer is a verdict with all that led to it.
type Answer struct {
	Allowed bool    `json:"allowed"`
	Verdict Verdict `json:"verdict"`
	// Code is Reason for programs.
	Code     iam.Reason     `json:"code"`
	Reason   string         `json:"reason"`
	Identity string         `json:"identity"`
	Action   string         `json:"action"`
	Resource string         `json:"resource"`
	Dialect  policy.Dialect `json:"dialect"`
	Path     Path           `json:"path"`
	// Statements are those that decided: for a narrowed key that is allowed, its parent's and its own.
	Statements []Citation `json:"statements"`
	// NearestMiss is the Allow that came closest, when none applied.
	NearestMiss *Citation `json:"nearestMiss"`
	// Missing lists the condition keys whose values would settle a verdict of Depends.
	Missing []string `json:"missing"`
	Notes   []string `json:"notes"`
}

// Citation is a statement that bears on a verdict.
type Citation struct {
	// Policy is empty for the credential's own policy, and for that of a Bucket.
	Policy string `json:"policy"`
	Group  string `json:"group"`
	Bucket string `json:"bucket"`
	// Index counts from 1.
	Index     int              `json:"index"`
	Statement policy.Statement `json:"statement"`
	// Detail says why it did not apply, or which value it needs.
	Detail string `json:"detail"`
}

func (c Citation) String() string {
	text := fmt.Sprintf("statement %d", c.Index)
	if c.Statement.Sid != "" {
		text += fmt.Sprintf(" (%q)", c.Statement.Sid)
	}
	source := iam.Source{Policy: c.Policy, Group: c.Group, Bucket: c.Bucket, Own: c.Policy == "" && c.Bucket == ""}
	return text + " of " + source.String()
}

// Summary gives the answer in one line.
func (a Answer) Summary() string {
	summary := a.Reason
	if a.Verdict != Depends {
		summary = string(a.Verdict) + ", as " + a.Reason
	}
	if a.NearestMiss != nil {
		return fmt.Sprintf("%s; %s came nearest, but %s", summary, a.NearestMiss, a.NearestMiss.Detail)
	}
	if len(a.Statements) > 0 && a.Statements[0].Detail != "" {
		return summary + "; " + a.Statements[0].Detail
	}
	return summary
}

// CanI answers a question about one subject.
func (s *Snapshot) CanI(subject Subject, question Question) (Answer, error) {
	asked, err := question.parse(s.Server, false)
	if err != nil {
		return Answer{}, err
	}
	if asked.claims != nil && subject.Federation == nil {
		const fault = "%s did not sign in through an identity provider, so it has no jwt: claims"
		return Answer{}, iam.Errorf(iam.InvalidInput, fault, subject.name())
	}
	return s.answer(subject, asked), nil
}

func (s *Snapshot) answer(subject Subject, question request) Answer {
	result := s.decide(subject, question)
	lacksAllow := result.Reason == iam.ReasonNoAllow || result.Reason == iam.ReasonNoPolicy
	if lacksAllow && s.missesGroups(subject) {
		result = result.dependingOn(unseenGroups)
	}
	answer := Answer{
		Allowed:    result.Allowed,
		Verdict:    verdictOf(result.Verdict),
		Code:       result.Reason,
		Reason:     result.reason(),
		Identity:   subject.name(),
		Action:     question.Action,
		Resource:   resourceOf(question.Request),
		Dialect:    s.Server.Product,
		Path:       pathOf(subject, result.Verdict),
		Statements: result.citations(),
		Missing:    iam.NameSet(result.missingKeys(), result.missing),
		Notes:      s.notesOn(question),
	}
	switch result.Reason {
	case iam.ReasonNoAllow, iam.ReasonOutsideOwnPolicy, iam.ReasonNotPublic:
		answer.NearestMiss = result.nearestMiss()
	}
	note := func(text string) { answer.Notes = append(answer.Notes, text) }
	if !result.Allowed && !question.Self && hasSelfService(s.Server, question.Action) {
		question.Self = true
		if s.decide(subject, question).Allowed {
			note("Aimed at its own account this needs no Allow, and is allowed: ask with --self.")
		}
	}
	makesKey := result.Allowed && question.Action == backend.CreateKey
	if makesKey && subject.Derived() && s.Server.Calls.KeysMakeOnlyNarrowerKeys {
		note("The new key may be neither wider nor longer-lived than the credential that makes it.")
	}
	purge, mayPurge := s.asPurge(question)
	if !result.Allowed && mayPurge && s.decideEffect(subject, purge).Allowed {
		note(s.Server.Title() + " still lets it destroy this, with every version, by a forced delete (mc rm --purge) " +
			"of the name or of a folder above it, which needs only s3:DeleteObject there.")
	}
	if !result.Allowed {
		answer.Notes = append(answer.Notes, s.noteOnSideEffect(subject, question)...)
		answer.Notes = append(answer.Notes, s.noteOnEscape(subject, question)...)
		answer.Notes = append(answer.Notes, s.noteOnWidening(subject, question)...)
	}
	if keys := s.keysInTheWay(subject, question, result); len(keys) > 0 {
		if answer.Verdict == Denied {
			answer.Reason += ", unless the caller spoofs " + strings.Join(keys, ", ")
		}
		note(s.spoofingNote(keys, "the server does not hold it to this verdict"))
	}
	if answer.Verdict == Denied && s.passesInAnotherCase(subject, question) {
		answer.Reason += ", unless the login is typed in another letter case"
	}
	anonymous := subject.Type == iam.TypeAnonymous
	if !result.Allowed && !anonymous && s.decide(Anonymous(), question).Allowed {
		note("The bucket's policy allows this to anybody who does not sign the request.")
	}
	if !result.Allowed && !anonymous && question.Action == "s3:ListAllMyBuckets" {
		note("The call may still succeed, listing only the buckets that the identity has rights on.")
	}
	return answer
}
