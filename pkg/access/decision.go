package access

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// decision is the verdict on a call, with the trace of the check that settled it.
type decision struct {
	iam.Verdict
	iam.Trace
	// unseen names what could not be read, if that is why the verdict is undecided.
	unseen string
	// missing holds condition keys that would settle it, beyond those that undecided statements test.
	missing []string
	// asSeen is the verdict without the bucket's policy, if it is undecided because that could not be read.
	asSeen iam.Verdict
}

// decide answers a question about a subject. It never says "allowed" on the strength of something that it has not seen.
func (s *Snapshot) decide(subject Subject, question request) decision {
	_, userKnown := s.State.Users[subject.User]
	if !userKnown && subject.Derived() && !subject.Root && subject.Federation == nil {
		// Only the credential's own policy can be judged, and treating its parent as root does that.
		subject.Root = true
		const rights = "the rights of %q, which is not a user here but may be root or an identity provider's"
		subject.Hidden = fmt.Sprintf(rights, subject.User)
	}
	credential := withClaims(subject.Credential, question.claims)
	result := s.decideOnEveryRelease(credential, question)
	if s.Server.Evaluation.NullVersionHidesTags {
		result = s.checkNullVersion(result, credential, question)
	}
	if subject.GroupsMayDiffer && s.restsOnGroups(subject, question) {
		const groups = "the groups that it signed in with, which MinIO does not show; " +
			"by the present ones the verdict is %q"
		return result.dependingOn(fmt.Sprintf(groups, verdictOf(result.Verdict)))
	}
	if result.Allowed && s.missesGroups(subject) {
		return result.dependingOn(unseenGroups)
	}
	if subject.Unsettled != "" && result.Source.Bucket == "" {
		return result.dependingOn(subject.Unsettled)
	}
	// What a bucket's policy allows, it allows however narrow the credential is.
	if subject.Hidden != "" && result.Allowed && result.Source.Bucket == "" {
		return result.dependingOn(subject.Hidden)
	}
	return result
}

// decideOnEveryRelease decides for each release that the server may be. Where they disagree, the call is undecided.
func (s *Snapshot) decideOnEveryRelease(credential iam.Credential, question request) decision {
	result := s.decideOn(s.Server, credential, question)
	for _, release := range question.releases {
		verdict := iam.DecideCall(release, s.State, credential, question.Request)
		if verdictOf(verdict) == verdictOf(result.Verdict) {
			continue
		}
		why := fmt.Sprintf("the server's release, which could not be read: the verdict is %q on %s, and %q on %s",
			verdictOf(verdict), release.ReleaseTitle(), verdictOf(result.Verdict), s.Server.Release)
		if !result.Possible() {
			// Cite the statement that may grant, not the lack of one.
			result = s.decideOn(release, credential, question)
		}
		return result.dependingOn(why)
	}
	return result
}

func (s *Snapshot) decideOn(server *backend.Server, credential iam.Credential, question request) decision {
	verdict, trace := iam.DecideCallWithTrace(server, s.State, credential, question.Request)
	result := decision{Verdict: verdict, Trace: trace}
	if restsOnUnreadBucket(verdict) {
		result.asSeen = iam.DecideCall(server, seenDirectory{s.State}, credential, question.Request)
	}
	return result
}

// withClaims returns a federated credential with the claims that a question gives added to its own.
func withClaims(credential iam.Credential, given map[string][]string) iam.Credential {
	if credential.Federation == nil || given == nil {
		return credential
	}
	federation := *credential.Federation
	federation.Claims = map[string][]string{}
	maps.Copy(federation.Claims, credential.Federation.Claims)
	maps.Copy(federation.Claims, given)
	credential.Federation = &federation
	return credential
}

// checkNullVersion applies withNullVersionFault to a call's own action, and to the second one if it needs two.
func (s *Snapshot) checkNullVersion(result decision, credential iam.Credential, question request) decision {
	result = result.withNullVersionFault(question)
	question.Action = s.Server.Calls.Lookup(question.Action, false).AlsoNeeds
	if !result.Allowed || question.Action == "" {
		return result
	}
	second := s.decideOn(s.Server, credential, question)
	faulty := second.withNullVersionFault(question)
	if second.Allowed && !faulty.Allowed {
		return faulty
	}
	return result
}

// withNullVersionFault is for a server that cannot read the tags of the version "null".
func (d decision) withNullVersionFault(question request) decision {
	versions, given := question.Context["s3:versionid"]
	namesVersion := question.Object != "" && strings.Contains(question.Action, "Version")
	switch {
	case slices.Contains(versions, nullVersion):
		return d.refusedIfTagsAreTested()
	case !given && namesVersion && d.Allowed && !d.refusedIfTagsAreTested().Allowed:
		d.missing = []string{"s3:versionid"}
		return d.dependingOn(`the version: a statement tests the object's tags, which this server cannot read of "null"`)
	default:
		return d
	}
}

// refusedIfTagsAreTested is for a request of which the server fails to look up the object's tags.
// That is a failure to read the object, not a reading of the policies, so iam.DecideCall knows nothing of it.
func (d decision) refusedIfTagsAreTested() decision {
	testsTags := func(condition policy.Condition) bool {
		return strings.HasPrefix(condition.Key, "s3:ExistingObjectTag")
	}
	d.eachMatch(func(source iam.Source, index int, statement *policy.Statement, match policy.Match) {
		if d.Possible() && match.Outcome >= policy.ConditionFailed &&
			slices.ContainsFunc(statement.Conditions, testsTags) {
			d.Verdict, d.unseen = iam.Verdict{Reason: iam.ReasonUnreadableTags, Source: source, Statement: index}, ""
		}
	})
	return d
}

func (d decision) dependingOn(unseen string) decision {
	d.Allowed, d.Reason, d.unseen = false, iam.ReasonUndecided, unseen
	return d
}

// reason gives the reason for the verdict as a phrase.
func (d decision) reason() string {
	if d.unseen != "" {
		return "it depends on " + d.unseen
	}
	return d.String()
}

// eachStatement visits the statements of the policies that were consulted, but for those that the server ignores.
// The index counts from 1.
func (d decision) eachStatement(visit func(source iam.Source, index int, statement *policy.Statement)) {
	for _, consulted := range d.Policies {
		if consulted.Document == nil {
			continue
		}
		for i := range consulted.Document.Statements {
			statement := &consulted.Document.Statements[i]
			if consulted.Source.Bucket == "" || statement.Effect != policy.Allow || d.bucketMayAllow() {
				visit(consulted.Source, i+1, statement)
			}
		}
	}
}

func (d decision) bucketMayAllow() bool {
	return d.Request.Principal.Anonymous || d.Request.Server.BucketPolicies.AllowServesSigned
}

// eachMatch is eachStatement, with how far each statement matched the request.
func (d decision) eachMatch(visit func(source iam.Source, index int, statement *policy.Statement, match policy.Match)) {
	d.eachStatement(func(source iam.Source, index int, statement *policy.Statement) {
		visit(source, index, statement, statement.Match(&d.Request))
	})
}
