package iam

import (
	"maps"
	"strings"

	"github.com/rcadm/rcadm/pkg/backend"
)

// DecideCall answers whether a server would serve a call, by making every check that the server makes for it.
//
// Request.Action names the call as backend.Call does: a delete that names a version is s3:DeleteObjectVersion,
// although MinIO checks s3:DeleteObject for it. Request.DenyOnly is ignored, since the server's table decides that.
func DecideCall(server *backend.Server, directory Directory, credential Credential, request Request) Verdict {
	call := callDecision{server: server, directory: directory, credential: credential, request: request}
	return call.decide().Verdict
}

// DecideCallWithTrace is DecideCall, and also returns the trace of the check that settled the call.
func DecideCallWithTrace(
	server *backend.Server, directory Directory, credential Credential, request Request,
) (Verdict, Trace) {
	call := callDecision{server: server, directory: directory, credential: credential, request: request, traced: true}
	result := call.decide()
	return result.Verdict, result.trace
}

// callDecision is one call being decided.
type callDecision struct {
	server     *backend.Server
	directory  Directory
	credential Credential
	request    Request
	traced     bool
}

// checkResult is the outcome of one of a call's checks.
type checkResult struct {
	Verdict
	trace Trace
}

func (c *callDecision) decide() checkResult {
	call := c.server.Calls.Lookup(c.request.Action, c.request.Self)
	if c.credential.Type == TypeAnonymous {
		call = c.server.Calls.LookupUnsigned(c.request.Action)
	}
	if call.OnlySigned {
		return checkResult{Verdict: Verdict{Reason: ReasonUnsigned}}
	}
	if call.OnlyUsers && (c.credential.Derived() || c.credential.isSession()) ||
		call.RefusesKeys && c.credential.Type == TypeServiceAccount {
		return checkResult{Verdict: Verdict{Reason: ReasonNotAUser}}
	}
	c.request.Context = withAbsent(c.request.Context, call.HiddenKeys.List())
	if !c.carries("s3:RequestObjectTagKeys") {
		call.NeedsWithTags = ""
	}
	denyOnly := denyOnlyOn(c.server)
	if call.KeysNeedAllow && c.credential.Type == TypeServiceAccount ||
		call.SessionsNeedAllow && c.credential.isSession() {
		denyOnly = needAllow
	}

	var result checkResult
	switch {
	case call.Needs != "":
		result = c.checkEither(call.Needs, call.Fallback)
		result = c.and(result, call.DenyOnly, denyOnly)
	case call.DenyOnly != "":
		result = c.check(call.DenyOnly, denyOnly)
		if call.SessionsNeedNoRights && c.credential.Type == TypeSession && result.userHasNoRights() {
			// Only the session's own policy is left to refuse, as for a session of root.
			c.credential.Root = true
			result = c.check(call.DenyOnly, denyOnly)
			if result.Reason == ReasonRoot {
				result.Reason = ReasonNotDenied
			}
		}
	default:
		result = c.checkSignIn(call.Name)
	}
	result = c.and(result, call.AlsoNeeds, needAllow)
	result = c.and(result, call.NeedsWithTags, needAllow)
	if call.ChecksLocks && (c.carries("s3:object-lock-mode") || c.carries("s3:object-lock-retain-until-date")) {
		result = c.and(result, "s3:PutObjectRetention", needAllow)
	}
	if call.ChecksLocks && !call.SkipsLegalHold && c.carries("s3:object-lock-legal-hold") {
		result = c.and(result, "s3:PutObjectLegalHold", needAllow)
	}
	return c.and(result, call.RefusedByDenyOf, needNoDeny)
}

func (r checkResult) userHasNoRights() bool {
	return r.Reason == ReasonUserDisabled || r.Reason == ReasonGroupDisabled || r.Reason == ReasonNoPolicy
}

func (c *callDecision) carries(key string) bool { return len(c.request.Context[key]) > 0 }

// withAbsent returns a context in which the keys are known to have no value. It leaves the given one as it is.
func withAbsent(context map[string][]string, keys []string) map[string][]string {
	if len(keys) == 0 {
		return context
	}
	changed := map[string][]string{}
	maps.Copy(changed, context)
	for _, key := range keys {
		changed[key] = nil
	}
	return changed
}

// requestTagKeys returns the keys of a context that describe the tags that the request sets.
func requestTagKeys(context map[string][]string) []string {
	var keys []string
	for key := range context {
		if strings.HasPrefix(key, "s3:RequestObjectTag") {
			keys = append(keys, key)
		}
	}
	return keys
}

func (c *callDecision) check(action string, need requirement) checkResult {
	request := c.request
	request.Action = action
	if c.server.Calls.OnlyPutObjectSeesTags && action != "s3:PutObject" {
		request.Context = withAbsent(request.Context, requestTagKeys(request.Context))
	}
	d := newDecision(c.server, c.credential, request, need)
	if !c.traced {
		return checkResult{Verdict: d.decideWithBucket(c.directory, c.credential, nil)}
	}
	var consulted []Consulted
	verdict := d.decideWithBucket(c.directory, c.credential, &consulted)
	return checkResult{verdict, Trace{Request: d.request, Policies: consulted}}
}

// checkEither returns the better result of two actions. The fallback may be empty.
func (c *callDecision) checkEither(action, fallback string) checkResult {
	first := c.check(action, needAllow)
	if first.Allowed || fallback == "" {
		return first
	}
	second := c.check(fallback, needAllow)
	if second.Allowed || second.Possible() && !first.Possible() {
		return second
	}
	return first
}

// and returns the worse of an earlier result and one more check. The action may be empty.
func (c *callDecision) and(earlier checkResult, action string, need requirement) checkResult {
	if action == "" || !earlier.Possible() {
		return earlier
	}
	next := c.check(action, need)
	if next.Allowed {
		return earlier
	}
	return next
}

// checkSignIn decides a call for which the server consults no policy: only a credential that cannot sign is refused.
func (c *callDecision) checkSignIn(action string) checkResult {
	verdict := c.check(action, needNoDeny).Verdict
	if verdict.cannotSign() {
		return checkResult{Verdict: verdict}
	}
	return checkResult{Verdict: Verdict{Allowed: true, Reason: ReasonUnchecked}}
}
