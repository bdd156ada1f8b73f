package plan

import (
	"cmp"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/grant"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/policy"
)

// After a copy between two products, the target holds translations of what a manifest says. A translation of grants
// is the same grants, and stays. With a document it cannot be told whether its author has yet to follow the move, or
// means to remove just what the translation added. So unless the manifest says which server it is written for,
// a run may undo a translation only where that widens nothing.

// undoneTranslations names the entries whose translation a run would replace by the original.
type undoneTranslations struct{ widening, narrowing []string }

func (u *undoneTranslations) add(title string, widens bool) {
	if widens {
		u.widening = append(u.widening, title)
	} else {
		u.narrowing = append(u.narrowing, title)
	}
}

// recognizer is made only when a policy differs, which in most runs none does.
func (s *snapshot) recognizer() *translate.Recognizer {
	if s.translations == nil {
		s.translations = translate.NewRecognizer(s.server)
	}
	return s.translations
}

// translatesGrants reports whether a stored policy is what a copy makes of these grants.
func (s *snapshot) translatesGrants(kind translate.Kind, stored *policy.Document, grants []grant.Grant) bool {
	write := grant.Policy
	if kind == translate.KindKey {
		write = grant.Narrowing
	}
	original := func(from *backend.Server) *policy.Document { return write(from, grants) }
	return len(grants) > 0 && slices.Equal(grant.Mentioned(stored), grant.Merge(grants)) &&
		s.recognizer().IsTranslation(kind, "", stored, original)
}

// isWrittenForServer reports whether the manifest asks for this server's own reading, even in place of a translation.
func (r *resolver) isWrittenForServer() bool {
	return r.manifest.WrittenFor != nil && r.manifest.WrittenFor.IsKindOf(r.current.server)
}

// documentOver returns the text that a named policy, or a key's, is to have in place of the stored one.
func (r *resolver) documentOver(
	kind translate.Kind, title string, stated manifest.Policy, stored *policy.Document,
) *policy.Document {
	asStated := func(*backend.Server) *policy.Document { return stated.Document }
	switch {
	case stored.Empty() || r.isWrittenForServer() || sameDocument(stored, stated.Document, r.current.server):
	case r.current.translatesGrants(kind, stored, stated.Grants):
		return stored
	case len(stated.Grants) > 0 || r.manifest.WrittenFor != nil:
	case r.current.recognizer().WidensByUndoing(kind, "", stored, stated.Document, r.current.readAt):
		r.undone.add(string(kind)+" "+title, true)
	case r.current.recognizer().IsTranslation(kind, "", stored, asStated):
		r.undone.add(string(kind)+" "+title, r.widens(stored, stated.Document))
	}
	return stated.Document
}

// bucketPolicyOver is documentOver for a bucket, whose entry asks for the policy wanted.
func (r *resolver) bucketPolicyOver(
	entry manifest.Bucket, stored iam.Bucket, wanted *policy.Document,
) *policy.Document {
	server := r.current.server
	original := func(from *backend.Server) *policy.Document {
		made, _ := entry.Over(from, iam.Bucket{Name: stored.Name}) // The caller has had this error.
		return made.Policy
	}
	onlyGrants := entry.Policy == nil || entry.Policy.Document == nil
	switch {
	case stored.Policy.Empty() || wanted.Empty() || sameDocument(stored.Policy, wanted, server):
	case r.isWrittenForServer() || !onlyGrants && r.manifest.WrittenFor != nil:
	case !onlyGrants &&
		r.current.recognizer().WidensByUndoing(translate.KindBucket, stored.Name, stored.Policy, wanted, r.current.readAt):
		r.undone.add("bucket "+stored.Name, true)
	case !r.current.recognizer().IsTranslation(translate.KindBucket, stored.Name, stored.Policy, original):
	case onlyGrants:
		return stored.Policy
	default:
		widens := access.CompareBucketPolicies(stored.Policy, wanted, r.current.readAt, server).MayGain()
		r.undone.add("bucket "+stored.Name, widens)
	}
	return wanted
}

// widens reports whether a holder of one policy may gain by having another instead, whatever else it holds.
func (r *resolver) widens(stored, stated *policy.Document) bool {
	return access.ComparePolicies(stored, stated, r.current.readAt, r.current.server).MayGain()
}

// findUndoneAttachments looks for holders that would give up a policy which a copy attached in place of their own.
func (r *resolver) findUndoneAttachments() {
	known := map[string]bool{}
	check := func(before, after []string) {
		for _, name := range iam.Without(before, after) {
			if known[name] || r.current.Policies[name] == nil {
				continue
			}
			original, isAdded := translate.StandsFor(name)
			known[name] = !isAdded || original == "" || slices.Contains(after, original)
			if isAdded && known[name] {
				stated := cmp.Or(r.desired.Policies[original], &policy.Document{Version: policy.Version})
				r.undone.add("policy "+name, r.widens(r.current.Policies[name], stated))
			}
		}
	}
	for _, name := range sortedNames(r.manifest.Groups) {
		check(r.current.Groups[name].Policies, r.desired.Groups[name].Policies)
	}
	for _, name := range sortedNames(r.manifest.Users) {
		check(r.current.Users[name].Policies, r.desired.Users[name].Policies)
	}
}

// checkTranslationsStay refuses to widen access by undoing a translation unasked.
func (r *resolver) checkTranslationsStay() error {
	if r.manifest.WrittenFor != nil {
		return nil
	}
	r.findUndoneAttachments()
	product, other := r.current.server.Product, r.current.server.UsualSource()
	if len(r.undone.widening) > 0 {
		return iam.Errorf(iam.Conflict,
			"the manifest would allow more by dropping what a copy may have added, such as a pin or a Deny, from: %s",
			phrase.Some(iam.NameSet(r.undone.widening), namesShown)).
			WithHint(`If you mean to drop it, state "writtenFor: %s" in the manifest. To keep what a copy added, `+
				`name the server that was copied, as in "writtenFor: %s".`, product, other)
	}
	if len(r.undone.narrowing) > 0 {
		r.notes.addf(`these may have been translated by a copy, and allow less as the manifest has them: %s; `+
			`to keep them, name the server that was copied, as in "writtenFor: %s"`,
			phrase.Some(iam.NameSet(r.undone.narrowing), namesShown), other)
	}
	return nil
}
