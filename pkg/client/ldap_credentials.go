package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"

	"github.com/golang-jwt/jwt/v5"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// keyTarget returns what a request to make a key must call its parent.
func (c *Client) keyTarget(ctx context.Context, parent string, known *policy.LDAPSignIn) (string, error) {
	inDirectory := iam.IsDN(parent) && c.seemsToHaveDirectory(ctx)
	signsInByToken := SignsInByToken(parent)
	if !inDirectory && !signsInByToken {
		return parent, nil
	}
	caller, err := c.identity(ctx)
	switch {
	case err != nil:
		return "", err
	case signsInByToken && caller.User == parent:
		return "", nil // MinIO finds no such user by name, but makes a key for a caller who names nobody.
	case signsInByToken, caller.User == parent:
		return parent, nil
	}
	login, err := c.loginOf(ctx, parent, known)
	if err == nil && (login == caller.AccessKey || login == caller.User) {
		return "", iam.Errorf(iam.Conflict,
			"the login of %s is the caller's own name, so MinIO would give the key the caller's rights", parent).
			WithHint("Sign in as that person, or as another administrator.")
	}
	return login, err
}

// loginOf tries each likely login until the directory gives this DN for it, since MinIO has no route to look one up.
func (c *Client) loginOf(ctx context.Context, dn string, known *policy.LDAPSignIn) (string, error) {
	recorded := func() string {
		if known == nil {
			return ""
		}
		return known.Login
	}
	ofOtherKeys := func() string {
		state, err := c.exportedState(ctx, false)
		if err != nil {
			return ""
		}
		return state.Users[dn].Login
	}
	for _, candidate := range []func() string{recorded, func() string { return iam.LikelyLogin(dn) }, ofOtherKeys} {
		login := candidate()
		if login == "" {
			continue
		}
		if found, err := c.findInDirectory(ctx, login); err != nil || slices.Contains(found, dn) {
			return login, err
		}
	}
	if login := recorded(); login != "" {
		return "", iam.Errorf(iam.InvalidInput, "the directory does not take %s for the login of %s", login, dn).
			WithHint("MinIO needs that login to make a key. Check it, and that the person is still in the directory.")
	}
	return "", iam.Errorf(iam.InvalidInput, "MinIO needs a login to make a key, and that of %s cannot be told", dn).
		WithHint("Name the person by login, and check that they are still in the directory.")
}

// signInOfKey returns what a directory user's key records of its sign-in, which its successor needs: policies and
// group filters can tell one spelling of a login from another. It is nil for any other key, and for a caller's own,
// to which MinIO gives the caller's login.
func (c *Client) signInOfKey(ctx context.Context, key iam.ServiceAccount) (*policy.LDAPSignIn, error) {
	if !iam.IsDN(key.ParentUser) || !c.seemsToHaveDirectory(ctx) {
		return nil, nil
	}
	caller, err := c.identity(ctx)
	if err != nil || caller.User == key.ParentUser {
		return nil, err
	}
	state, err := c.exportedState(ctx, false)
	if exportIsUnavailable(err) {
		return nil, iam.Errorf(iam.Conflict, "the rights of %s depend on its login, which only the export shows: %s",
			key.AccessKey, err.Error()).
			WithHint("Sign in as its owner, or with admin:ExportIAM over https.")
	}
	if err != nil {
		return nil, err
	}
	return state.ServiceAccounts[key.AccessKey].LDAP, nil
}

// ldapKeyOwners lists the keys or sessions of one directory user, or of all if dn is empty, by DN.
// All are only those who hold a policy or a key: a session is not enough.
func (c *Client) ldapKeyOwners(ctx context.Context, listType, dn string) (map[string]wire.UserKeys, error) {
	list := func(query url.Values) (map[string]wire.UserKeys, error) {
		query.Set("listType", listType)
		listed, err := get(ctx, c, wire.ListLDAPKeys, query)
		owners := map[string]wire.UserKeys{}
		for owner, keys := range listed {
			owners[wire.StoredDN(owner)] = keys
		}
		return owners, err
	}
	caller, err := c.identity(ctx)
	switch {
	case err != nil:
		return nil, err
	case dn == caller.User:
		return list(url.Values{})
	case dn == "":
		return list(url.Values{"all": {"true"}})
	}
	// Asking by name misses a person who has left the directory, whose credentials still work, so both are asked.
	var byName map[string]wire.UserKeys
	var nameErr error
	var asking sync.WaitGroup
	asking.Go(func() { byName, nameErr = list(url.Values{"userDNs": {dn, dn}}) }) // Twice, as in findInDirectory.
	ofAll, err := list(url.Values{"all": {"true"}})
	asking.Wait()
	if _, found := byName[dn]; found {
		return byName, nil
	}
	if _, found := ofAll[dn]; found {
		return ofAll, nil
	}
	return ofAll, cmp.Or(err, nameErr)
}

// buriedSessionParent returns who owns the dead keys that stand in for revoked sessions. Listing the sessions has
// told whether there is a directory, if any of them is a directory user's.
func (c *Client) buriedSessionParent() string {
	if c.knownToHaveDirectory() {
		return wire.BuriedLDAPSessionParent
	}
	return wire.BuriedSessionParent
}

// fetchParent adds the user behind a key or session, and the policies that reach the credential through it.
func (c *Client) fetchParent(ctx context.Context, user iam.User, access *Access) error {
	if !user.LDAP {
		return c.fetchPolicies(ctx, user, access.State)
	}
	credential := &access.Credential
	if credential.LDAP == nil {
		credential.LDAP = user.Credential().LDAP
		if credential.Derived() {
			credential.LDAP.Login = "" // It has the login as that was typed, which a policy can tell from the usual one.
		}
	}
	if credential.Type == iam.TypeServiceAccount {
		// A key keeps the groups that its user had at the last refresh. Only the export has them.
		state, err := c.exportedState(ctx, false)
		if err == nil {
			credential.LDAP = cmp.Or(state.ServiceAccounts[credential.AccessKey].LDAP, credential.LDAP)
		} else if !exportIsUnavailable(err) && !errors.Is(err, iam.ErrRefused) {
			return err
		}
	}
	if credential.LDAP.AllGroups {
		user.Groups = credential.LDAP.Groups
	}
	access.GroupsMayDiffer = credential.Derived() && !credential.LDAP.AllGroups
	return c.fetchPolicies(ctx, user, access.State)
}

// keepGroupsOfSignIn corrects the Access of a key or session whose person has since joined or left a group.
// It keeps its groups until MinIO next compares with the directory, and only its merged policy shows that.
func (c *Client) keepGroupsOfSignIn(inherited string, access *Access) error {
	var merged policy.Document
	if err := json.Unmarshal([]byte(inherited), &merged); err != nil {
		return iam.Errorf(iam.UnexpectedReply, "%s sent a merged policy that cannot be read: %w", c.endpoint, err)
	}
	access.GroupsMayDiffer = false
	merged.Version = policy.Version // A merger of nothing has none.
	if policy.Equal(&merged, policy.Merge(slices.Collect(maps.Values(access.State.Policies))...)) {
		return nil
	}
	user := access.State.Users[access.Credential.User]
	user.Policies, user.Groups = []string{MergedPolicyName}, []string{}
	access.State = iam.NewState()
	access.State.Users[user.Name], access.State.Policies[MergedPolicyName] = user, &merged
	access.Credential.LDAP = &policy.LDAPSignIn{Login: access.Credential.LDAP.Login}
	return nil
}

// ldapSignInOf returns what a session's token says of a sign-in through a directory, or nil if it was another kind.
func ldapSignInOf(token string) *policy.LDAPSignIn {
	var claims struct {
		jwt.RegisteredClaims
		Login string `json:"ldapUsername"`
	}
	if _, _, err := jwt.NewParser().ParseUnverified(token, &claims); err != nil || claims.Login == "" {
		return nil
	}
	return &policy.LDAPSignIn{Login: claims.Login}
}
