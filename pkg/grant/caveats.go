package grant

import (
	"fmt"
	"slices"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Caveats says, in sentences, what the grants let their holder do with old versions on this server, which has no way
// to prevent it. They matter only where a bucket is versioned.
func Caveats(server *backend.Server, grants []Grant) []string {
	return builder{server: server, grants: grants}.caveats()
}

// AnonymousCaveats is Caveats for the grants of WithAnonymous.
func AnonymousCaveats(server *backend.Server, grants []Grant) []string {
	return builder{server: server, grants: grants, unsigned: true}.caveats()
}

// PrefixCaveats says, whether or not a bucket is versioned, where the server does not keep a verb to its folder.
func PrefixCaveats(server *backend.Server, grants []Grant) []string {
	inFolders := Verbs(0)
	for _, given := range Merge(grants) {
		if given.Prefix != "" {
			inFolders |= given.Verbs
		}
	}
	var caveats []string
	if inFolders.Has(List) && server.SpoofOf(prefixKey) != backend.SpoofNothing {
		const caveat = "On %s, list on a folder also shows the rest of the bucket's names to a caller who spoofs %s."
		caveats = append(caveats, fmt.Sprintf(caveat, server.Title(), prefixKey))
	}
	if effect, has := server.StandInFor("s3:PutObject"); has && inFolders.Has(Write) {
		const caveat = "On early releases of %s, which this may be, write on a folder also lets a caller %s."
		caveats = append(caveats, fmt.Sprintf(caveat, server.Title(), effect.Does))
	}
	return caveats
}

// NarrowingCaveats warns if a key could escape a hand-written policy, because that lacks the Deny that Narrowing adds.
func NarrowingCaveats(server *backend.Server, narrowing *policy.Document) []string {
	isAboutKeys := func(statement policy.Statement) bool { return statement.CoversAction(server, backend.CreateKey) }
	if narrowing == nil || slices.ContainsFunc(narrowing.Statements, isAboutKeys) ||
		!slices.ContainsFunc(server.Candidates(), (*backend.Server).NarrowedKeysMakeKeys) {
		return nil
	}
	const caveat = "On early releases of %s, which this may be, the key can make one with all of its user's rights. " +
		"Deny %s in its policy."
	return []string{fmt.Sprintf(caveat, server.Title(), backend.CreateKey)}
}

func (b builder) caveats() []string {
	var caveats []string
	add := func(verb Verbs, excess string) {
		if len(b.with(verb)) > 0 {
			caveats = append(caveats, fmt.Sprintf("On %s, %s also %s.", b.server.Title(), verb, excess))
		}
	}
	if b.comesWith(getVersion, "s3:GetObject") && !b.server.Catalog.ConditionKeys.Has(versionKey) {
		add(Read, "gets old versions")
	}
	if b.comesWith(getVersion, "s3:GetObject") && b.server.SpoofOf(versionKey) == backend.SpoofReplaces {
		add(Read, "serves old versions to a caller who spoofs "+versionKey)
	}
	if b.comesWith(listVersions, "s3:ListBucket") && !b.canDeny(listVersions) {
		add(List, "lists old versions")
	}
	if effect, has := b.server.StandInFor(deleteVersion); has {
		add(Write, "lets a caller "+effect.Does)
	}
	if b.comesWith(deleteVersion, "s3:DeleteObject") && !b.canDeny(deleteVersion) {
		add(Delete, "destroys versions that a batch delete names")
	}
	if b.server.Calls.DeleteMayPurge {
		add(Delete, "purges every version with a forced delete, unless the bucket has object lock")
	}
	return caveats
}
