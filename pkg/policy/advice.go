package policy

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/backend"
)

// advise finds what the server accepts, and the author is unlikely to have meant.
func (c serverCheck) advise() {
	if !c.hasPrincipal() || !c.server.BucketPolicies.ChecksResources {
		c.adviseResourceKinds()
	}
	c.adviseResources()
	c.adviseKeys()
	c.adviseClaims()
	c.adviseSpoofing()
	if c.hasPrincipal() {
		c.adviseInBucketPolicy()
	}
	switch c.Effect {
	case Allow:
		c.adviseAdmin()
	case Deny:
		c.adviseVersions()
		c.adviseLogins()
	}
}

// WeakDenies returns lint's findings about the Denies that stop less on a server than they seem to.
// Whoever saves a policy should see these, since nothing else shows that access is wider than was meant.
func (d *Document) WeakDenies(server *backend.Server) []Finding {
	if d == nil {
		return nil
	}
	var r report
	for i := range d.Statements {
		if check := (serverCheck{&r, server, d, place{statement: i + 1}, &d.Statements[i]}); check.Effect == Deny {
			check.adviseResourceKinds()
			check.adviseVersions()
			check.adviseLogins()
			check.adviseClaims()
		}
	}
	return r.findings
}

func (c serverCheck) adviseVersions() {
	for _, call := range versionedCalls() {
		if c.document.denyMissesVersions(c.server, c.Statement, call.action) {
			const fault = `on %s this does not stop a %s that names a version, if only "null"`
			c.warn(RuleMisread, c.at.in("Action"), fault, c.server.Title(), call.noun).
				suggest("deny %sVersion too", call.action)
		}
	}
}

// adviseLogins leaves out aws:username, which on most servers is a local user's one name.
func (c serverCheck) adviseLogins() {
	for _, condition := range c.Conditions {
		if c.server.Federation.Directory && condition.Key == ldapLoginKey && c.barsByLogin(condition) {
			c.warn(RuleMisread, c.at.ofKey(condition), "a person escapes this by typing the login in another way").
				suggest("test the DN, as ldap:user")
		}
	}
}

// s3Patterns returns the statement's S3 resources without their prefix.
func (s *Statement) s3Patterns() []string {
	var patterns []string
	for _, resource := range s.Resources {
		pattern, isS3 := strings.CutPrefix(resource, s3Prefix)
		if isS3 && pattern != "" || resource == "*" {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

func namesObjects(pattern string) bool {
	return strings.ContainsAny(strings.TrimSuffix(pattern, "/"), "/*")
}

func namesBucket(pattern string) bool { return !strings.Contains(pattern, "/") }

// namesWholeBucket reports whether the pattern is BUCKET/* or the like, which matches "BUCKET/".
func namesWholeBucket(pattern string) bool {
	return strings.Trim(pattern[len(bucketOf(pattern)):], "/*") == ""
}

// adviseResourceKinds finds actions on buckets that are given only objects, and the reverse.
func (c serverCheck) adviseResourceKinds() {
	patterns := c.s3Patterns()
	if len(patterns) == 0 || len(patterns) < len(c.Resources) {
		return
	}
	bucket := bucketOf(patterns[0])
	bucketARN := s3Prefix + bucket
	hasObjects := slices.ContainsFunc(patterns, namesObjects)
	hasWholeBucket := slices.ContainsFunc(patterns, namesWholeBucket)
	hasBucket := slices.ContainsFunc(patterns, namesBucket) ||
		hasWholeBucket && c.server.Evaluation.Paths == backend.PathAsSent
	matchesNoBucket := func(pattern string) bool { return matchWildcards(pattern, "/") }
	for i, action := range c.Actions {
		at, target := c.at.in("Action").at(i), TargetOf(action)
		lacksObjects := !hasObjects && (target == TargetObject || action == "s3:*") &&
			!c.coveredElsewhere(action, bucket, namesObjects)
		lacksBucket := !hasBucket && (target == TargetBucket || action == "s3:*") &&
			!c.coveredElsewhere(action, bucket, namesBucket)
		switch {
		case lacksObjects && action == "s3:*":
			c.warn(RuleResourceKind, at, "s3:* covers no objects here, since every resource is a bucket").
				suggest("add %q", bucketARN+"/*")
		case lacksObjects:
			c.warn(RuleResourceKind, at, "%s acts on objects, but every resource is a bucket", action).
				suggest("add %q", bucketARN+"/*")
		case lacksBucket && hasWholeBucket:
			const fault = "%s needs the bucket itself as a resource: only MinIO lets BUCKET/* stand for it"
			c.warn(RuleResourceKind, at, fault, action).suggest("add %q", bucketARN)
		case lacksBucket && target == TargetBucket:
			c.warn(RuleResourceKind, at, "%s acts on a bucket, but every resource names objects", action).
				suggest("add %q; the condition key s3:prefix limits a listing", bucketARN)
		case action == "s3:ListAllMyBuckets" && !slices.ContainsFunc(patterns, matchesNoBucket):
			c.warn(RuleResourceKind, at, "%s names no bucket, so these resources never match it", action).
				suggest("give it a statement with %q", s3Prefix+"*")
		}
	}
}

// coveredElsewhere reports whether another statement of the same effect gives the action
// a resource of the right kind in the bucket. For "s3:*", any action of that statement will do.
func (c serverCheck) coveredElsewhere(action, bucket string, rightKind func(pattern string) bool) bool {
	fits := func(pattern string) bool { return rightKind(pattern) && matchWildcards(bucketOf(pattern), bucket) }
	return slices.ContainsFunc(c.document.Statements, func(other Statement) bool {
		return other.Effect == c.Effect && (action == "s3:*" || other.listsS3Action(action)) &&
			slices.ContainsFunc(other.s3Patterns(), fits)
	})
}

func (c serverCheck) adviseResources() {
	ignored := slices.Contains(c.families(), familyAdmin) &&
		!slices.ContainsFunc(c.Actions, c.server.Evaluation.AdminActionsWithResource.Has)
	for _, resource := range c.resources() {
		pattern, isS3 := strings.CutPrefix(resource.text, s3Prefix)
		literal, _, _ := strings.Cut(bucketOf(pattern), "*")
		literal, _, _ = strings.Cut(literal, "${")
		switch {
		case !isS3:
		case resource.at.field == "NotResource" && pattern == "*":
			c.warn(RuleNeverMatches, resource.at, "NotResource excludes everything, so the statement never applies")
		case strings.Trim(literal, "abcdefghijklmnopqrstuvwxyz0123456789.-?") != "":
			const fault = "no bucket can match %q: names hold only lower-case letters, digits, dots and hyphens"
			c.warn(RuleNeverMatches, resource.at, fault, bucketOf(pattern))
		case strings.HasSuffix(pattern, "/"):
			c.warn(RuleResourceKind, resource.at, "%q does not cover the objects under it", resource.text).
				suggestName(resource.text + "*")
		case ignored && pattern != "*":
			c.warn(RuleMisread, resource.at, "admin actions ignore the resource, so it limits nothing").
				suggest("remove it")
		}
	}
}

// adviseKeys finds the condition keys that never have a value here.
func (c serverCheck) adviseKeys() {
	for _, condition := range c.Conditions {
		at, withKey := c.at.ofKey(condition), actionsWithKey(condition.Key)
		hasKey := func(action string) bool {
			return strings.HasPrefix(action, "s3:ListBucket") || len(matchingActions(withKey, action)) > 0
		}
		switch {
		case condition.Key == "aws:groups" && c.server.Evaluation.KeysShareNamespace:
			c.warn(RuleNeverMatches, at,
				"the server fills aws:groups only from an identity provider, not from its own groups").
				suggest("attach the policy to the group instead")
		case c.server.Evaluation.NeverSet.Has(condition.Key) && !isRequestTag(condition.Key):
			c.warn(RuleNeverMatches, at, "%s never sets %s", c.server.Title(), condition.Key)
		case withKey != "" && len(c.Actions) > 0 && !slices.ContainsFunc(c.Actions, hasKey):
			c.warn(RuleNeverMatches, at, "no request for these actions has the key %s", condition.Key)
		}
	}
}

// adviseClaims finds the tests of claims that never reach a session.
func (c serverCheck) adviseClaims() {
	traits := &c.server.Evaluation
	for _, condition := range c.Conditions {
		isReplaced := condition.Key == issuerKey && traits.SessionIssuer != "" &&
			!slices.Contains(condition.Values, traits.SessionIssuer)
		if isReplaced || traits.DroppedClaims.Has(condition.Key) {
			c.warn(RuleNeverMatches, c.at.ofKey(condition), "on %s a session lacks its token's %s", c.server.Title(),
				condition.Key).suggest("test jwt:sub, jwt:email, jwt:preferred_username or jwt:groups")
		}
	}
}

// adviseAdmin finds the grants whose holder can give itself everything else.
func (c serverCheck) adviseAdmin() {
	escalations := c.server.Validation.Escalations
	for i, action := range c.Actions {
		alone := Statement{
			Effect: Allow, Actions: []string{action}, Resources: c.Resources, NotResources: c.NotResources,
		}
		index := slices.IndexFunc(escalations, func(e backend.Escalation) bool {
			return alone.Match(&Request{Server: c.server, Action: e.Action}).Outcome == Applies
		})
		at := c.at.in("Action").at(i)
		switch {
		case index < 0:
		case action == "*":
			c.warn(RuleAdmin, at, `on %s the action "*" amounts to admin`, c.server.Title()).suggest(`write "s3:*"`)
		default:
			c.warn(RuleAdmin, at, "%s amounts to admin: its holder can, for one thing, %s", action,
				c.describeEscalation(escalations[index])).
				suggest("grant it to administrators only")
		}
	}
}

// describeEscalation names the server, unless every server has the escalation.
func (c serverCheck) describeEscalation(escalation backend.Escalation) string {
	lacksIt := func(product backend.Product) bool {
		return !slices.Contains(backend.Newest(product).Validation.Escalations, escalation)
	}
	if slices.ContainsFunc(backend.Products(), lacksIt) {
		return "on " + c.server.Title() + ", " + escalation.How
	}
	return escalation.How
}

// hintAtLocation finds a policy that grants access to a bucket, but not the call with which clients start.
// It is silent unless every one of the servers has such clients.
func (s *source) hintAtLocation(servers []*backend.Server) {
	if s.kind == bucketPolicy || slices.ContainsFunc(servers, func(server *backend.Server) bool {
		return !server.Validation.ClientsAskLocation
	}) {
		return
	}
	const location = "s3:GetBucketLocation"
	allowsLocation := func(statement Statement) bool {
		return statement.Effect == Allow && statement.listsS3Action(location)
	}
	if slices.ContainsFunc(s.document.Statements, allowsLocation) {
		return
	}
	for at, statement := range s.statements() {
		usesBucket := slices.ContainsFunc([]string{"s3:GetObject", "s3:PutObject", "s3:ListBucket"},
			statement.listsS3Action)
		patterns := statement.s3Patterns()
		if statement.Effect == Allow && usesBucket && len(patterns) > 0 {
			const hint = "%s's SDKs ask for a bucket's region before they use it, and no statement allows that"
			s.add(SeverityHint, RuleLocation, at.in("Action"), hint, servers[0].Title()).
				suggest("allow %s on %q, or set the region in the client", location, s3Prefix+bucketOf(patterns[0]))
			return
		}
	}
}
