package plan

import "github.com/rcadm/rcadm/pkg/policy"

// noteWeakDenies looks at the documents that a run saves as their author wrote them. Grants and translations are
// written for the server, and an author who names the server has chosen its reading.
func (r *resolver) noteWeakDenies() {
	if r.manifest.WrittenFor != nil {
		return
	}
	for _, change := range r.changes {
		if !r.origins[change.id].hasDocument {
			continue
		}
		name := change.id.name
		var before, after *policy.Document
		switch change.Kind {
		case KindPolicy:
			before, after = r.current.Policies[name], r.desired.Policies[name]
		case KindKey:
			before, after = r.current.ServiceAccounts[name].Policy, r.desired.ServiceAccounts[name].Policy
		case KindBucket:
			before, after = r.current.Buckets[name].Policy, r.desired.Buckets[name].Policy
		default:
		}
		if policy.Equal(before, after) {
			continue
		}
		for _, finding := range after.WeakDenies(r.current.server) {
			r.notes.addf("a Deny in the %s %s stops less than it seems to: %s", change.Kind, change.Name, finding)
		}
	}
}
