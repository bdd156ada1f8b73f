package translate

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/glob"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

const (
	arnPrefix   = "arn:aws:s3:::"
	everyBucket = arnPrefix + "*"
	// resourcesShown is how many resources a Rewrite names.
	resourcesShown = 3
)

func pathOf(resource string) string { return strings.TrimPrefix(resource, arnPrefix) }

func somePaths(resources []string) string {
	paths := make([]string, len(resources))
	for i, resource := range resources {
		paths[i] = pathOf(resource)
	}
	return phrase.Some(paths, resourcesShown)
}

// bucketForms says in which forms a server holds a call on a bucket against a pattern.
type bucketForms uint8

const (
	// bare is "bucket", and slashed is "bucket/".
	bare bucketForms = 1 << iota
	slashed
)

// formsOn returns how a server matches the resources of a statement with a call on a bucket.
func (r *rewriter) formsOn(server *backend.Server, s policy.Statement) bucketForms {
	restricts := (s.Effect == policy.Allow) == (len(s.NotResources) > 0)
	switch {
	case r.use.inBucketPolicy() && server.BucketPolicies.BucketHasNoSlash:
		return bare
	case server.Evaluation.Paths == backend.PathAsSent:
		return slashed
	case server.Evaluation.Paths == backend.PathBothWays && restricts:
		return bare | slashed
	default:
		return bare
	}
}

// bucketsOf returns the pattern of the buckets that a path covers themselves, or "" if it covers none.
func bucketsOf(path string, forms bucketForms) string {
	bucket, key, hasSlash := strings.Cut(path, "/")
	switch {
	case hasSlash && (forms&slashed == 0 || strings.Trim(key, "*") != ""):
		return ""
	case forms&bare != 0 || hasSlash || !isPattern(path) || strings.HasSuffix(path, "*"):
		return bucket
	case strings.HasSuffix(path, "?"):
		// The question mark takes the slash.
		return path[:len(path)-1]
	default:
		return ""
	}
}

// reach says whether a statement's resources take in any bucket, and any object, on the source.
func (r *rewriter) reach(s policy.Statement) (buckets, objects bool) {
	for _, resource := range s.Resources {
		path := pathOf(resource)
		buckets = buckets || bucketsOf(path, r.formsOn(r.from, s)) != ""
		objects = objects || strings.ContainsAny(path, "/*?")
	}
	return buckets || len(s.Resources) == 0, objects || len(s.Resources) == 0
}

// rewriteResources makes a statement's resources cover on the target what they cover on the source.
func (r *rewriter) rewriteResources(s policy.Statement) []policy.Statement {
	s.Resources, s.NotResources = r.withoutBareStar(s.Resources), r.withoutBareStar(s.NotResources)
	if isAboutServer(s) {
		return r.rewriteServerResources(s)
	}
	from, to := r.formsOn(r.from, s), r.formsOn(r.to, s)
	if from == to || len(r.actionsOn(s, policy.TargetBucket)) == 0 {
		return []policy.Statement{s}
	}
	listed := &s.Resources
	if len(s.NotResources) > 0 {
		listed = &s.NotResources
	}
	buckets := bucketResources(*listed, from, to)
	inPlace, fits := withBuckets(*listed, buckets, to)
	onObjects := r.actionsOn(s, policy.TargetObject)
	// A listing of all buckets is matched as "/", which such a pattern covers and its edited form does not.
	isRoot := func(resource string) bool {
		return strings.Trim(pathOf(resource), "*") == "/" && !slices.Contains(inPlace, resource)
	}
	if fits && (!slices.ContainsFunc(*listed, isRoot) || len(r.actionsOn(s, policy.TargetServer)) == 0) {
		r.recordResources(*listed, inPlace)
		*listed = inPlace
		return []policy.Statement{s}
	}

	// No one list has the right buckets and the right objects, so each kind of action gets its own.
	r.recordf(RuleBucket, "becomes one for objects and one for buckets, which %s matches differently", r.to.Title())
	forObjects := s
	forObjects.Actions, forObjects.NotActions = append(onObjects, r.actionsOn(s, policy.TargetServer)...), nil
	coversOtherBuckets := slices.ContainsFunc(*listed, func(resource string) bool {
		return bucketsOf(pathOf(resource), to) != "" && bucketsOf(pathOf(resource), from) == ""
	})
	if len(s.Resources) > 0 && !coversOtherBuckets {
		// The statement only falls short, so it can stay as it is.
		forObjects = s
	}
	s.Actions, s.NotActions = r.actionsOn(s, policy.TargetBucket), nil
	if len(buckets) == 0 && len(s.NotResources) > 0 {
		s.Resources = []string{everyBucket}
	}
	*listed = buckets
	return filter([]policy.Statement{forObjects, s}, func(part policy.Statement) bool {
		return len(part.Actions) > 0 && len(part.Resources)+len(part.NotResources) > 0
	})
}

// actionsOn returns the target's S3 actions on one kind of thing that a statement covers.
func (r *rewriter) actionsOn(s policy.Statement, target policy.Target) []string {
	var actions []string
	for _, pair := range r.callsFor(r.use) {
		if pair.family == "s3" && pair.target == target && s.CoversAction(r.to, pair.name) {
			actions = append(actions, pair.name)
		}
	}
	return actions
}

// bucketResources returns resources that cover on the target the buckets that some cover on the source.
func bucketResources(resources []string, from, to bucketForms) []string {
	var buckets []string
	for _, resource := range resources {
		bucket := bucketsOf(pathOf(resource), from)
		if bucket == "" {
			continue
		}
		if bucketsOf(bucket, to) != bucket {
			bucket += "/"
		}
		buckets = with(buckets, arnPrefix+bucket)
	}
	return buckets
}

// withBuckets edits resources so that they cover just some buckets on the target, and the same objects as before.
// It reports false if it cannot.
func withBuckets(resources, buckets []string, forms bucketForms) (edited []string, fits bool) {
	coveredBy := func(list []string, bucket string) bool {
		return slices.ContainsFunc(list, func(resource string) bool {
			return contains(bucketsOf(pathOf(resource), forms), bucket)
		})
	}
	for _, resource := range resources {
		bucket := bucketsOf(pathOf(resource), forms)
		switch {
		case bucket == "" || coveredBy(buckets, bucket):
			edited = append(edited, resource)
		case forms&slashed != 0 && strings.HasSuffix(resource, "/*"):
			edited = append(edited, strings.TrimSuffix(resource, "*")+"?*")
		default:
			return nil, false
		}
	}
	for _, resource := range buckets {
		path := pathOf(resource)
		if coveredBy(edited, bucketsOf(path, forms)) {
			continue
		}
		// A wildcard also matches slashes, so such a pattern would take in objects of other buckets.
		sameObjects := strings.HasSuffix(path, "*") && slices.Contains(resources, resource+"/*")
		if isPattern(path) && !strings.HasSuffix(path, "/") && !sameObjects {
			return nil, false
		}
		edited = append(edited, resource)
	}
	return edited, true
}

// contains reports whether a pattern plainly matches all that another does.
func contains(outer, inner string) bool {
	if outer == "" {
		return false
	}
	start, isPrefix := strings.CutSuffix(outer, "*")
	if outer == inner || isPrefix && strings.HasPrefix(inner, start) {
		return true
	}
	literal := !isPattern(inner) && !strings.Contains(inner, "${")
	return literal && len(glob.Compile([]glob.Set{{Patterns: []glob.Pattern{glob.Parse(outer)}}}).Matching(inner)) > 0
}

func (r *rewriter) recordResources(before, after []string) {
	var replaced, added []string
	for i, resource := range after {
		if i >= len(before) {
			added = append(added, resource)
		} else if resource != before[i] {
			replaced = append(replaced, resource)
		}
	}
	if len(replaced) > 0 {
		r.recordf(RuleBucket, "has %s, since on %s /* also covers the bucket", somePaths(replaced), r.to.Title())
	}
	if len(added) > 0 {
		r.recordf(RuleBucket, "also names the bucket %s", somePaths(added))
	}
}

func (r *rewriter) withoutBareStar(resources []string) []string {
	if r.to.Validation.AcceptsStarResource || !slices.Contains(resources, "*") {
		return resources
	}
	r.recordf(RuleRename, `has the resource %s for "*"`, everyBucket)
	return with(filter(resources, func(resource string) bool { return resource != "*" }), everyBucket)
}

// isAboutServer reports whether a statement with one family of actions has admin, STS or KMS actions.
func isAboutServer(s policy.Statement) bool {
	return len(s.Actions) > 0 && familyOf(s.Actions[0]) != "s3"
}

// rewriteServerResources drops the resources of admin, STS or KMS actions that only the source ignores.
func (r *rewriter) rewriteServerResources(s policy.Statement) []policy.Statement {
	probe := s
	probe.Conditions = nil
	confined := slices.ContainsFunc(r.to.Evaluation.AdminActionsWithResource.List(), func(action string) bool {
		ignoredOnSource := r.from.Catalog.Actions.Has(action) && !r.from.Evaluation.AdminActionsWithResource.Has(action)
		return ignoredOnSource && s.CoversAction(r.to, action) && !coversEverything(s)
	})
	hasNone := len(s.Resources)+len(s.NotResources) == 0
	if hasNone || !confined && r.takes(probe, policy.RuleResource, policy.RuleMisread) {
		return []policy.Statement{s}
	}
	if s.NamesKMSKeys() && s.Effect == policy.Allow {
		r.recordf(RuleDrop, "is left out, since %s names KMS keys differently", r.to.Title())
		return nil
	}
	r.recordf(RuleDrop, "loses its resources, which %s refuses or heeds beside such actions", r.to.Title())
	s.Resources, s.NotResources = nil, nil
	return []policy.Statement{s}
}
