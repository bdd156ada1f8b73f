package client

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// DirectoryRemoval is what came of removing a directory.
type DirectoryRemoval struct {
	SettingChange
	// Revoked counts the sessions that were ended. MinIO lists none of a person who holds no policy or key of their
	// own, so those work until they expire.
	Revoked int `json:"revoked"`
	// RemainingKeys are those of the directory's users, which outlive it.
	RemainingKeys []string `json:"remainingKeys"`
	// RemainingSessions are those of a caller who signs in with one, and any that could not be ended because the
	// directory is down.
	RemainingSessions []Session `json:"remainingSessions"`
}

// RemoveDirectory removes the server's directory, if it has one, and one that waits for a restart. It first ends the
// sessions of the directory's users, which cannot be found afterwards. The directory itself need not be up.
func (c *Client) RemoveDirectory(ctx context.Context, options SettingOptions) (result DirectoryRemoval, err error) {
	before, err := c.changeableDirectory(ctx)
	if err != nil {
		return result, err
	}
	changed := before.Address != ""
	result.RemainingKeys, result.RemainingSessions = []string{}, []Session{}
	if changed {
		if err := c.leaveDirectory(ctx, &result); err != nil {
			return result, err
		}
	}
	applied, err := c.sendSetting(ctx, wire.ResetSettings, wire.Setting{Subsystem: wire.LDAPSubsystem})
	if err != nil {
		return result, err
	}
	change := SettingChange{Changed: changed, RestartRequired: changed && !applied}
	result.SettingChange, err = c.putInForce(ctx, change, options, func(ctx context.Context) (bool, error) {
		return c.directoryInForce(ctx, func(now iam.LDAPSetting) bool { return now.Address == "" })
	})
	return result, err
}

// leaveDirectory deals with the credentials of the directory's users, and records that in result.
func (c *Client) leaveDirectory(ctx context.Context, result *DirectoryRemoval) error {
	var sessions []Session
	var caller Identity
	var doubtful []string
	err := parallel.All(
		func() (err error) { result.RemainingKeys, err = c.directoryKeys(ctx); return err },
		func() (err error) { sessions, err = c.Sessions(ctx, ""); return err },
		func() (err error) { caller, err = c.identity(ctx); return err },
		func() (err error) { doubtful, err = c.checkNobodyEscapesDeny(ctx, "the directory"); return err },
	)
	if err != nil {
		return err
	}
	var ending []Session
	for _, session := range sessions {
		switch {
		case !iam.IsDN(session.ParentUser):
		case caller.Type == iam.TypeSession && caller.User == session.ParentUser:
			result.RemainingSessions = append(result.RemainingSessions, session)
		default:
			ending = append(ending, session)
		}
	}
	err = c.revokeWithOwners(ctx, ending)
	mayEscape := func(session Session) bool { return slices.Contains(doubtful, session.ParentUser) }
	switch {
	case err == nil:
		result.Revoked = len(ending)
	case !errors.Is(err, errDirectoryDown):
		return err
	case slices.ContainsFunc(ending, mayEscape):
		return iam.AsError(err).WithHint("Sessions that may escape a group's Deny cannot be ended without it. " +
			"Bring it back, or wait until they have expired: rcadm sts list")
	default:
		result.RemainingSessions = append(result.RemainingSessions, ending...)
	}
	return nil
}

func (c *Client) directoryKeys(ctx context.Context) ([]string, error) {
	owners, err := c.ldapKeyOwners(ctx, "svcacc-only", "")
	var accessKeys []string
	for owner, keys := range owners {
		for _, key := range keys.ServiceAccounts {
			if owner != wire.BuriedLDAPSessionParent {
				accessKeys = append(accessKeys, key.AccessKey)
			}
		}
	}
	return iam.NameSet(accessKeys), err
}

// revokeWithOwners ends the sessions, and where the server has a route to revoke, all others of their users too.
func (c *Client) revokeWithOwners(ctx context.Context, sessions []Session) error {
	server, err := c.traits(ctx)
	if err != nil {
		return err
	}
	var owners []string
	for _, session := range sessions {
		owners = append(owners, session.ParentUser)
	}
	err = forEach(ctx, iam.NameSet(owners), func(ctx context.Context, _ int, owner string) error {
		_, err := c.revokeTokens(ctx, server, owner)
		return err
	})
	if server.Sessions.RevokesByImport && errors.Is(err, iam.Unsupported) {
		return c.revokeByImport(ctx, sessions)
	}
	return err
}

// checkNobodyEscapesDeny refuses to lift a Deny. Without its directory or its search for groups, MinIO gives a person
// who holds policies only those, and none of the groups'. removed names what is being removed, for the error.
//
// It returns the DNs for which that cannot be ruled out, and which have no key that works.
func (c *Client) checkNobodyEscapesDeny(ctx context.Context, removed string) (doubtful []string, _ error) {
	entities, err := get(ctx, c, wire.LDAPPolicyEntities, nil)
	if err != nil {
		return nil, err
	}
	var holders []string
	for _, mapping := range entities.PolicyMappings {
		holders = append(holders, storedNames(mapping.Users)...)
	}
	for _, mapping := range entities.PolicyMappings {
		unknown, err := c.checkDenyStays(ctx, removed, mapping, iam.Without(holders, storedNames(mapping.Users)))
		if err != nil {
			return nil, err
		}
		doubtful = append(doubtful, unknown...)
	}
	return doubtful, nil
}

// checkDenyStays is given one policy's holders, and the DNs of those who hold only other policies.
func (c *Client) checkDenyStays(
	ctx context.Context, removed string, mapping wire.PolicyMapping, others []string,
) ([]string, error) {
	if len(mapping.Groups) == 0 || len(others) == 0 {
		return nil, nil
	}
	held, err := c.Policy(ctx, mapping.Policy)
	if errors.Is(err, iam.NoSuchPolicy) || err == nil && !held.Document.HasDeny() {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	members, unknown, err := c.membersAmong(ctx, storedNames(mapping.Groups), others)
	if err != nil {
		return nil, err
	}
	// Keys keep a group that the directory has since renamed, and nobody is found in it any more.
	strays, err := c.Strays(ctx, nil, storedNames(mapping.Groups))
	if len(strays) > 0 {
		unknown = others
	} else if err != nil && len(unknown) == 0 {
		return nil, err
	}
	if len(members) > 0 {
		return nil, iam.Errorf(iam.Conflict,
			"without %s, the keys and sessions of %s would escape the Deny in a group's policy %q",
			removed, strings.Join(members, "; "), mapping.Policy).
			WithHint("Attach that policy to each of them too, or detach their own policies.")
	}
	// A person who cannot be looked up may be impossible to change, so there it is enough that no key works.
	accessKeys, err := c.workingKeysOf(ctx, unknown)
	if err != nil || len(accessKeys) == 0 {
		return unknown, err
	}
	return nil, iam.Errorf(iam.Conflict, "without %s, %s may escape the Deny in a group's policy %q",
		removed, strings.Join(accessKeys, ", "), mapping.Policy).
		WithHint("The groups of their users cannot be told. Disable or remove these keys first.")
}

// membersAmong returns those of the DNs that are in one of the groups, and those whose groups cannot be told.
func (c *Client) membersAmong(ctx context.Context, groups, dns []string) (members, unknown []string, _ error) {
	needsLogin, err := c.GroupsNeedLogin(ctx)
	if err != nil {
		return nil, nil, err
	}
	people, err := c.LDAPUsers(ctx, dns)
	if errors.Is(err, errDirectoryDown) {
		return nil, dns, nil
	}
	isGiven := func(group string) bool { return slices.Contains(groups, group) }
	for _, dn := range dns {
		person, found := people[dn]
		switch {
		case slices.ContainsFunc(person.Groups, isGiven):
			members = append(members, dn)
		case !found, needsLogin && person.Login == "":
			unknown = append(unknown, dn)
		}
	}
	return members, unknown, err
}
