package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

const (
	bucketARN       = "arn:aws:s3:::"
	putBucketPolicy = "s3:PutBucketPolicy"
)

// bucketPolicyWrites returns the rights that write a bucket's policy, each cut down to that call.
// An admin call that does so holds in every bucket.
func (r *review) bucketPolicyWrites(rights ...access.Right) []access.Right {
	effect, hasStandIn := r.Server.StandInFor(putBucketPolicy)
	var writes []access.Right
	for _, right := range rights {
		switch {
		case right.Verb == access.ChangeSettings && slices.Contains(right.Calls, putBucketPolicy):
			right.Calls = []string{putBucketPolicy}
		case hasStandIn && slices.Contains(right.Calls, effect.Call):
			right.Calls, right.Place = []string{effect.Call}, access.Place{Path: "*"}
		default:
			continue
		}
		writes = append(writes, right)
	}
	return writes
}

// checkBucketTakeovers reports whoever may write the policy of a bucket in which it may not do everything yet.
// It leaves out admins, who have a graver finding.
func (r *review) checkBucketTakeovers() {
	for i, holding := range r.holdings {
		at := slices.IndexFunc(holding.Identities, isPrincipal)
		if at < 0 {
			continue
		}
		set, calls := r.sets[holding.Identities[at]], adminCallsOf(holding.Rights)
		var found takeover
		for _, right := range r.bucketPolicyWrites(holding.Rights...) {
			if calls.outranks(right) || holdsDataLike(holding.Rights, right) {
				continue
			}
			data := r.callsIn(right.Place, "s3:GetObject", "s3:ListBucket", "s3:PutObject", "s3:DeleteObject")
			lacking, err := r.engine.Excess(data, set)
			if err != nil {
				r.holdings[i].Doubt = cmp.Or(holding.Doubt, err.Error())
			}
			if lacking != nil {
				found.rights, found.lacking = append(found.rights, right), *lacking
			}
		}
		if len(found.rights) == 0 {
			continue
		}
		found.deniedByBucket = r.engine.Decide(set, found.lacking).Source.Bucket != ""
		for _, identity := range holding.Identities {
			if isPrincipal(identity) {
				r.reportTakeover(identity, found)
			}
		}
	}
}

// takeover is the rights to write a bucket's policy that lead to more, with one request that they would gain.
type takeover struct {
	rights         []access.Right
	lacking        access.Request
	deniedByBucket bool
}

// holdsDataLike reports whether the four verbs hold in the very scope of a right. That settles the usual case, s3:*.
func holdsDataLike(rights []access.Right, model access.Right) bool {
	verbs := []access.Verb{access.Read, access.List, access.Write, access.Delete}
	alike := where(rights, func(right access.Right) bool {
		return slices.Contains(verbs, right.Verb) && right.Place.Path == model.Place.Path &&
			slices.Equal(right.Place.Except, model.Place.Except) && slices.Equal(right.Conditions, model.Conditions)
	})
	return len(alike) == len(verbs)
}

// callsIn returns the set of all requests for some actions in a place.
func (r *review) callsIn(place access.Place, actions ...string) access.Set {
	statement := func(effect policy.Effect, bucket string) policy.Statement {
		return policy.Statement{
			Effect: effect, Actions: actions, Resources: []string{bucketARN + bucket, bucketARN + bucket + "/*"},
		}
	}
	document := &policy.Document{Statements: []policy.Statement{statement(policy.Allow, place.Bucket())}}
	for _, except := range place.Except {
		document.Statements = append(document.Statements, statement(policy.Deny, except))
	}
	// On some servers these actions also allow calls on versions, which are not asked about.
	document.Statements = append(document.Statements, policy.Statement{
		Effect: policy.Deny, Actions: []string{"s3:DeleteObjectVersion"}, Resources: []string{bucketARN + "*"},
	})
	return access.PolicySet(r.Server, document)
}

func (r *review) reportTakeover(identity access.Identity, found takeover) {
	finding := Finding{Rule: BucketTakeover, Severity: Medium, Type: identity.Type, Subject: identity.Name}
	if !found.deniedByBucket {
		finding.Facts = []string{"more than its own policies allow"}
	}
	var places, calls []string
	for _, right := range found.rights {
		places, calls = append(places, right.Place.String()), iam.NameSet(calls, right.Calls)
		finding.Facts = append(finding.Facts, right.Calls[0]+scopeOf(right))
		for _, source := range right.Sources {
			if source.Bucket != "" {
				r.dropAllows(source.Bucket, principalOf(identity))
				finding.buckets = append(finding.buckets, source.Bucket)
			}
		}
	}
	how := "make the bucket public, and then do that without signing"
	switch {
	case found.deniedByBucket:
		how = "lift the Deny that stops it"
	case r.Server.BucketPolicies.AllowServesSigned:
		finding.Severity, how = High, "allow itself that"
	}
	// Under a wildcard the request's bucket is only an example, which may not exist.
	target := "every such bucket"
	namesIt := func(right access.Right) bool { return right.Place.Bucket() == found.lacking.Bucket }
	if slices.ContainsFunc(found.rights, namesIt) {
		target = found.lacking.Bucket
	}
	const detail = "It may write the policy of %s (%s). It may not %s all of %s, but can %s."
	finding.Detail = fmt.Sprintf(detail,
		phrase.Some(places, shown), strings.Join(calls, ", "), access.VerbOf(found.lacking.Action, false), target, how)
	r.addWithSteps(finding, r.withdraw(identity, func(given access.Right) bool {
		writes := r.bucketPolicyWrites(given)
		return len(writes) > 0 && slices.ContainsFunc(found.rights, func(gain access.Right) bool {
			return mayShareBucket(writes[0].Place, gain.Place)
		})
	}))
}

// mayShareBucket compares only what precedes any wildcard or variable.
func mayShareBucket(a, b access.Place) bool {
	covers := func(pattern, other string) bool {
		open := strings.IndexAny(pattern, "*?$")
		return pattern == other || open >= 0 && strings.HasPrefix(other, pattern[:open])
	}
	return covers(a.Bucket(), b.Bucket()) || covers(b.Bucket(), a.Bucket())
}
