package translate

import (
	"fmt"
	"slices"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

// ComparedAs returns two servers as a copy compares them. If just one lets every writer set a legal hold with an
// upload, it is read without that fault, which would otherwise show as a difference for nearly everybody.
// Uncompared names that difference.
func ComparedAs(from, to *backend.Server) (source, target *backend.Server) {
	switch {
	case from.SkipsLegalHold() == to.SkipsLegalHold():
		return from, to
	case from.SkipsLegalHold():
		return from.CheckingLegalHold(), to
	default:
		return from, to.CheckingLegalHold()
	}
}

// Uncompared returns, as phrases, the differences in access that comparing two snapshots does not show, or may not.
func Uncompared(a, b *access.Snapshot) []string {
	var phrases []string
	for _, way := range [][2]*access.Snapshot{{a, b}, {b, a}} {
		wider, other := way[0], way[1].Server
		// A backup that goes back to its own server is read by one release on both sides, whichever that is.
		if wider.Server.Certainty == backend.Hidden && wider.Server != other {
			phrases = append(phrases, "not seen: the release of "+wider.Server.Title()+
				", so access is compared as on "+string(wider.Server.Release)+", and may differ on an older one")
		}
		if wider.Server.SkipsLegalHold() && !other.SkipsLegalHold() && setsLegalHolds(wider) {
			phrases = append(phrases, "only "+wider.Server.ReleaseTitle()+
				" lets an upload set a legal hold without s3:PutObjectLegalHold, which is a fault of that release")
		}
	}
	return slices.Compact(phrases)
}

// setsLegalHolds reports whether a policy lets its holder set a legal hold only because the server does not check that.
func setsLegalHolds(snapshot *access.Snapshot) bool {
	checker := &rewriter{route: newRoute(snapshot.Server.CheckingLegalHold(), snapshot.Server, true)}
	return slices.ContainsFunc(documentsIn(snapshot), func(document *policy.Document) bool {
		return !HasGuard(document, putObject) && len(checker.guards(document.Statements, nil)) > 0
	})
}

// documentsIn returns the policies that are in use on a server.
func documentsIn(snapshot *access.Snapshot) []*policy.Document {
	var documents []*policy.Document
	for name := range attachedPolicies(snapshot.State) {
		documents = append(documents, snapshot.State.Policies[name])
	}
	for _, key := range snapshot.State.ServiceAccounts {
		documents = append(documents, key.Policy)
	}
	for _, bucket := range snapshot.State.Buckets {
		documents = append(documents, bucket.Policy)
	}
	return slices.DeleteFunc(documents, (*policy.Document).Empty)
}

// noteForcedDeletes names a loss that no comparison shows, since the source has no action for the call.
func (m *move) noteForcedDeletes() {
	const forcedDelete = "s3:ForceDeleteObject"
	if !m.from.Calls.DeleteMayPurge || !m.to.Evaluation.GrantedOnlyByName.Has(forcedDelete) {
		return
	}
	deletes := func(s policy.Statement) bool {
		return s.Effect == policy.Allow && s.CoversAction(m.from, "s3:DeleteObject")
	}
	if slices.ContainsFunc(policy.Merge(documentsIn(m.source)...).Statements, deletes) {
		const note = "on %s the forced delete of a prefix needs %s, which nobody is given; on %s any delete will do"
		m.notes = append(m.notes, fmt.Sprintf(note, m.to.Title(), forcedDelete, m.from.Title()))
	}
}
