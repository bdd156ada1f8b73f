package translate

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Recognizer tells which of a server's policies a copy from another server, or a series of copies, could have written.
// It is not for several goroutines at once.
type Recognizer struct {
	server *backend.Server
	// origins are where a policy may have been written, and stops where it may have been since.
	origins, stops []*backend.Server
	routes         map[[2]*backend.Server]*route
}

// mostStops bounds the servers between a policy's origin and the one that has it.
const mostStops = 2

// NewRecognizer returns a Recognizer for one server.
func NewRecognizer(server *backend.Server) *Recognizer {
	recognizer := &Recognizer{server: server, routes: map[[2]*backend.Server]*route{}}
	for _, product := range backend.ForUnknownProduct() {
		releases := backend.Releases(product.Product)
		slices.Reverse(releases)
		recognizer.origins = append(recognizer.origins, releases...)
		recognizer.stops = append(recognizer.stops, firstAndLast(releases)...)
	}
	return recognizer
}

func firstAndLast(releases []*backend.Server) []*backend.Server {
	return slices.Compact([]*backend.Server{releases[0], releases[len(releases)-1]})
}

// heldPolicy is a policy as one server has it.
type heldPolicy struct {
	server   *backend.Server
	document *policy.Document
}

func (h heldPolicy) equal(other heldPolicy) bool {
	return h.server == other.server && policy.EqualOn(h.server, h.document, other.document)
}

// IsTranslation reports whether stored is what State makes of the policy that original returns for some other server.
// The name is that of the entry.
func (r *Recognizer) IsTranslation(
	kind Kind, name string, stored *policy.Document, original func(from *backend.Server) *policy.Document,
) bool {
	var reached []heldPolicy
	// Pins are a copy's only if they bear its mark. An original that has the mark was made from the translation.
	pinsAreOfCopy := hasPinMark(stored)
	for _, origin := range r.origins {
		written := heldPolicy{origin, original(origin)}
		reached = append(reached, written)
		pinsAreOfCopy = pinsAreOfCopy && !hasPinMark(written.document)
	}
	isStored := func(d draft) bool {
		return policy.EqualOn(r.server, d.document, stored) && (pinsAreOfCopy || !hasPinMark(d.document))
	}
	arrives := func(held heldPolicy) bool { return slices.ContainsFunc(r.drafts(kind, name, held, r.server), isStored) }
	if slices.ContainsFunc(reached, arrives) {
		return true
	}
	// A copy by way of other servers drops what they cannot express, so an ordinary addition would look like its undoing.
	if onlyAddsTo(stored, original(r.server)) {
		return false
	}
	latest := reached
	for range mostStops {
		known := len(reached)
		for _, held := range latest {
			reached = r.withNextStops(reached, kind, name, held)
		}
		latest = reached[known:]
		if slices.ContainsFunc(latest, arrives) {
			return true
		}
	}
	return false
}

// onlyAddsTo reports whether a policy is the stored one with more statements, or more actions or resources in an Allow.
func onlyAddsTo(stored, stated *policy.Document) bool {
	isDropped := func(kept policy.Statement) bool {
		return !slices.ContainsFunc(stated.Statements, func(statement policy.Statement) bool {
			hasActions := len(iam.Without(kept.Actions, statement.Actions)) == 0
			hasResources := len(iam.Without(kept.Resources, statement.Resources)) == 0
			if hasActions && hasResources && statement.Effect == policy.Allow {
				statement.Actions, statement.Resources = kept.Actions, kept.Resources
			}
			return policy.Equal(documentOf(statement), documentOf(kept))
		})
	}
	return stated != nil && !slices.ContainsFunc(stored.Statements, isDropped)
}

// withNextStops adds what a copy to another product makes of a policy, unless the list has it.
func (r *Recognizer) withNextStops(reached []heldPolicy, kind Kind, name string, held heldPolicy) []heldPolicy {
	for _, stop := range r.stops {
		if stop.IsKindOf(held.server) {
			continue
		}
		// The further drafts depend on a holder's other policies, and would multiply at each stop.
		next := heldPolicy{stop, r.drafts(kind, name, held, stop)[0].document}
		if !next.document.Empty() && !slices.ContainsFunc(reached, next.equal) {
			reached = append(reached, next)
		}
	}
	return reached
}

func (r *Recognizer) drafts(kind Kind, name string, held heldPolicy, to *backend.Server) []draft {
	ends := [2]*backend.Server{held.server, to}
	if r.routes[ends] == nil {
		r.routes[ends] = newRoute(held.server, to, false)
	}
	switch way := r.routes[ends]; kind {
	case KindBucket:
		return way.bucketDrafts(name, held.document)
	case KindKey:
		return way.draftsOrUndone(held.document, forKey)
	default:
		return way.draftsOrUndone(held.document, forIdentity)
	}
}

// StandsFor reports whether a policy is named as those are that State adds, and returns the name of the policy that
// it is attached in place of. That is empty for one that carries a bucket's statement.
func StandsFor(name string) (original string, isAdded bool) {
	if builtin, isCopy := strings.CutSuffix(name, copySuffix); isCopy && policy.IsBuiltin(builtin) {
		return builtin, true
	}
	at := strings.LastIndex(name, "-")
	digest := name[at+1:]
	switch {
	case at < 1 || len(digest) != 2*digestSize || strings.Trim(digest, "0123456789abcdef") != "":
		return "", false
	case strings.HasPrefix(name, carriedPrefix):
		return "", true
	default:
		return strings.TrimSuffix(name[:at], copySuffix), true
	}
}

// IsHoldersCopy reports whether a policy is named as those are that spare a holder from another's guard.
func IsHoldersCopy(name string) bool {
	original, _ := StandsFor(name)
	return original != "" && !strings.HasSuffix(name, copySuffix)
}
