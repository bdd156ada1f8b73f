package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// MergedPolicyName stands in an Access for all of a credential's policies, when they cannot be read one by one.
const MergedPolicyName = "(all attached)"

// Access is all that iam.Decide needs to judge one credential.
type Access struct {
	Credential iam.Credential
	// State holds its user, that user's groups and their policies, and nothing else.
	// The user is missing if it is an identity provider's, or is root and the caller is not.
	State *iam.State
	// Hidden names something that may narrow the credential and that the server does not show. It is usually empty.
	Hidden string
	// Unsettled names something that the server does not show, and that may either widen or narrow the credential.
	Unsettled string
	// GroupsMayDiffer says that State has a directory user's present groups, and that its key or session may not.
	GroupsMayDiffer bool
}

// Access fetches the records behind one user, key or session. An empty access key means the caller,
// which needs no admin rights for that.
func (c *Client) Access(ctx context.Context, accessKey string) (Access, error) {
	ctx, end := c.BeginReads(ctx, "access", accessKey)
	defer end()
	c.ExpectParallelReads(ctx)
	access, err := c.describedAccess(ctx, accessKey)
	key := &access.Credential
	if err != nil || key.Type != iam.TypeServiceAccount || key.Policy != nil || access.Hidden != "" {
		return access, err
	}
	if key.Policy, err = c.maskedPolicy(ctx, key.AccessKey, key.User); errors.Is(err, errMayNotInherit) {
		access.Hidden, err = "the key's own empty policy, whose effect MinIO shows only in its export", nil
	}
	return access, err
}

func (c *Client) describedAccess(ctx context.Context, accessKey string) (Access, error) {
	own, err := c.credentials(ctx)
	if err != nil {
		return Access{}, err
	}
	if accessKey == "" || accessKey == own.AccessKeyID {
		return c.ownAccess(ctx, own.SessionToken)
	}
	access := Access{State: iam.NewState()}
	if c.isWorthTryingAsKey(ctx, accessKey) {
		c.readEarly(ctx, wire.Route(wire.GetServiceAccount), byAccessKey(accessKey))
	}
	c.expectPoliciesOf(ctx, accessKey)
	user, err := c.User(ctx, accessKey)
	if err == nil {
		access.Credential = user.Credential()
		return access, c.fetchPolicies(ctx, user, access.State)
	}
	if !errors.Is(err, iam.NoSuchUser) {
		return Access{}, err
	}
	inherited, err := c.fetchKeyOrSession(ctx, accessKey, &access)
	if err != nil {
		return Access{}, err
	}
	c.expectPoliciesOf(ctx, access.Credential.User)
	if access.Credential.Type == iam.TypeServiceAccount && access.Credential.Policy == nil {
		c.expectMaskedPolicy(ctx, access.Credential.User)
	}
	if user, err = c.User(ctx, access.Credential.User); errors.Is(err, iam.NoSuchUser) {
		caller, err := c.WhoAmI(ctx)
		access.Credential.Root = caller.Type == iam.TypeRoot && caller.User == access.Credential.User
		return access, err
	} else if err != nil {
		return Access{}, err
	}
	err = c.fetchParent(ctx, user, &access)
	if err == nil && access.GroupsMayDiffer && inherited != "" {
		err = c.keepGroupsOfSignIn(inherited, &access)
	}
	return access, err
}

// fetchKeyOrSession reads a service account or a session. For one without a policy of its own,
// it also returns the text of the server's merger of the policies that it inherits.
func (c *Client) fetchKeyOrSession(ctx context.Context, accessKey string, access *Access) (inherited string, _ error) {
	info, keyErr := c.keyInfo(ctx, accessKey)
	var err error
	if keyErr != nil {
		info, err = get(ctx, c, wire.GetSession, byAccessKey(accessKey))
	}
	switch {
	case err != nil && errors.Is(keyErr, iam.ErrNotFound) && !errors.Is(err, iam.ErrUnreachable):
		return "", iam.Errorf(iam.NoSuchUser, "there is no user, key or session %q", accessKey).
			WithHint("Give a user's name or an access key.").
			WithRemedy(iam.RemedyFindIdentity, "")
	case err != nil:
		return "", keyErr
	}
	described, err := keyFrom(accessKey, info)
	if err != nil {
		return "", err
	}
	if standsForRevokedSession(described) {
		return "", errRevokedSession(accessKey)
	}
	if info.ImpliedPolicy {
		inherited = info.Policy
	}
	access.Credential = described.Credential(false)
	if keyErr == nil {
		return inherited, nil
	}
	access.Credential.Type = iam.TypeSession
	server, err := c.traits(ctx)
	if err == nil && server.Sessions.HidesPolicy {
		access.Hidden = "the session's own policy, which RustFS shows only to the holder of its token"
	}
	return inherited, err
}

func (c *Client) ownAccess(ctx context.Context, token string) (Access, error) {
	caller, err := c.WhoAmI(ctx)
	if err != nil {
		return Access{}, err
	}
	access := Access{State: iam.NewState(), Credential: iam.Credential{
		AccessKey: caller.AccessKey, Type: caller.Type, User: caller.User, Root: caller.Type == iam.TypeRoot,
		LDAP: ldapSignInOf(token),
	}}
	if access.Credential.Root {
		return access, nil
	}
	if access.Credential.Policy, _, err = c.limitsOf(ctx, caller); errors.Is(err, iam.AccessDenied) {
		access.Hidden = "the key's own policy, which it may not read"
	} else if err != nil {
		return Access{}, err
	}
	user, err := c.User(ctx, caller.User)
	if err == nil {
		err = c.fetchParent(ctx, user, &access)
	}
	switch {
	case errors.Is(err, iam.AccessDenied) || errors.Is(err, iam.NoSuchUser):
		access.GroupsMayDiffer = false
		err = c.fetchMergedPolicy(ctx, user, token, &access)
	case err == nil && access.GroupsMayDiffer:
		var inherited string
		inherited, err = c.ownMergedPolicy(ctx)
		if err == nil {
			err = c.keepGroupsOfSignIn(inherited, &access)
		}
	}
	return access, err
}

// ownMergedPolicy returns the one document that a server shows any caller: all of its user's policies together.
func (c *Client) ownMergedPolicy(ctx context.Context) (string, error) {
	account, err := get(ctx, c, wire.GetAccount, nil)
	return mergedPolicyText(account), err
}

func mergedPolicyText(account wire.AccountInfo) string {
	var quoted string
	if json.Unmarshal(account.Policy, &quoted) == nil {
		return cmp.Or(quoted, "{}")
	}
	return string(account.Policy)
}

// ownAccount returns the caller's account, and its merged policy as a document.
func (c *Client) ownAccount(ctx context.Context) (account wire.AccountInfo, merged policy.Document, err error) {
	if account, err = get(ctx, c, wire.GetAccount, nil); err != nil {
		return account, merged, err
	}
	if err = json.Unmarshal([]byte(mergedPolicyText(account)), &merged); err != nil {
		err = iam.Errorf(iam.UnexpectedReply,
			"%s sent the caller's policy in a form that cannot be read: %w", c.endpoint, err)
	}
	return account, merged, err
}

// fetchMergedPolicy falls back on ownMergedPolicy. User is the zero value if the caller may not read even that.
func (c *Client) fetchMergedPolicy(ctx context.Context, user iam.User, token string, access *Access) error {
	account, merged, err := c.ownAccount(ctx)
	if err != nil {
		return err
	}
	state := iam.NewState()
	held := iam.User{Name: access.Credential.User, Status: iam.Enabled, Groups: user.Groups}
	if !merged.Empty() {
		state.Policies[MergedPolicyName], held.Policies = &merged, []string{MergedPolicyName}
	}
	for _, name := range held.Groups {
		state.Groups[name] = iam.Group{Name: name, Status: iam.Enabled}
	}
	state.Users[held.Name], access.State = held, state
	if iam.IsDN(held.Name) {
		access.Credential.LDAP = cmp.Or(access.Credential.LDAP, &policy.LDAPSignIn{})
	} else if claims := sessionClaims(account, token); claims != nil {
		access.Credential.Federation = &iam.Federation{Policies: held.Policies, Claims: claims}
	} else if user.Name == "" && (usesGroupsOrClaims(&merged) || usesGroupsOrClaims(access.Credential.Policy)) {
		access.Unsettled = "its user's groups or claims, which it may not read"
	}
	return nil
}

// sessionClaims returns all the claims of the caller's session, or nil if it has none or they are not shown.
// The token of the bundled server's OpenID user holds only some, so there only the account counts.
func sessionClaims(account wire.AccountInfo, token string) map[string][]string {
	if account.Claims != nil || strings.HasPrefix(cmp.Or(account.MinIOName, account.RustFSName), iam.OpenIDUserPrefix) {
		return account.Claims
	}
	return providerClaims(token)
}

// providerClaims returns the text claims of a session that an identity provider vouched for, or nil for any other.
func providerClaims(token string) map[string][]string {
	raw := jwt.MapClaims{}
	if _, _, err := jwt.NewParser().ParseUnverified(token, raw); err != nil || raw["sub"] == nil {
		return nil
	}
	claims := map[string][]string{}
	for name, value := range raw {
		if texts := wire.ClaimTexts(value); len(texts) > 0 {
			claims[name] = texts
		}
	}
	return claims
}

func usesGroupsOrClaims(document *policy.Document) bool {
	return document != nil && slices.ContainsFunc(document.Statements, func(statement policy.Statement) bool {
		hasClaim := func(text string) bool { return strings.Contains(text, "${jwt:") }
		testsThem := func(condition policy.Condition) bool {
			return condition.Key == "aws:groups" || strings.HasPrefix(condition.Key, "jwt:") ||
				slices.ContainsFunc(condition.Values, hasClaim)
		}
		return slices.ContainsFunc(statement.Conditions, testsThem) ||
			slices.ContainsFunc(slices.Concat(statement.Resources, statement.NotResources), hasClaim)
	})
}
