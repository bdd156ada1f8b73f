package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Directory is the LDAP directory that a server takes its users from. Its BindPassword is empty.
type Directory struct {
	iam.LDAPSetting
	// Fixed is true when the server's environment sets it, so that no request can.
	Fixed bool `json:"fixed"`
}

// DirectoryChange is what came of setting a directory.
type DirectoryChange struct {
	Directory
	SettingChange
	// SupersededUsers counts the local users who lose all their rights once it is in force.
	SupersededUsers int `json:"supersededUsers"`
}

// Directory returns the directory that is in force, or fails with iam.NotFound.
func (c *Client) Directory(ctx context.Context) (Directory, error) {
	directory, err := readAhead(ctx, c, c.directorySetting)
	if err == nil && directory.Address == "" {
		return Directory{}, iam.ErrNoDirectory(iam.NotFound)
	}
	return directory, err
}

// GroupsNeedLogin reports whether the directory may find a person's groups by login, so that a DN alone misses them.
// That is assumed if the caller may not read the setting.
func (c *Client) GroupsNeedLogin(ctx context.Context) (bool, error) {
	directory, err := c.directorySetting(ctx)
	if errors.Is(err, iam.AccessDenied) {
		return true, nil
	}
	return directory.FindsGroupsByLogin(), err
}

// WithUnseenGroups returns, sorted, the DNs of those of the users whose groups may be missing: their login is not
// known, and the directory may need it.
func (c *Client) WithUnseenGroups(ctx context.Context, users iter.Seq[iam.User]) ([]string, error) {
	var dns []string
	for user := range users {
		if user.LDAP && user.Login == "" {
			dns = append(dns, user.Name)
		}
	}
	if len(dns) == 0 {
		return nil, nil
	}
	if needed, err := c.GroupsNeedLogin(ctx); err != nil || !needed {
		return nil, err
	}
	return iam.NameSet(dns), nil
}

// directorySetting returns an empty Address if there is none.
func (c *Client) directorySetting(ctx context.Context) (Directory, error) {
	server, err := c.traits(ctx)
	if err != nil {
		return Directory{}, err
	}
	if err := iam.CheckDirectorySupport(server); err != nil {
		return Directory{}, err
	}
	site, err := c.settings(ctx, wire.LDAPSubsystem)
	if err != nil || len(site.settings) == 0 {
		return Directory{}, err
	}
	return Directory{site.settings[0].LDAP(), site.settings[0].Fixed}, nil
}

func (c *Client) changeableDirectory(ctx context.Context) (Directory, error) {
	directory, err := c.directorySetting(ctx)
	if err == nil && directory.Fixed {
		err = errFixed("the LDAP directory")
	}
	return directory, err
}

func sameDirectory(a, b iam.LDAPSetting) bool {
	a.BindPassword, b.BindPassword = "", ""
	return maps.Equal(wire.LDAPSetting(a).Values, wire.LDAPSetting(b).Values)
}

// SetDirectory replaces the server's directory, which the server tries first. It always needs the BindPassword.
// The one that MinIO would keep may be that of another directory, which waits for a restart and cannot be seen.
func (c *Client) SetDirectory(
	ctx context.Context, wanted iam.LDAPSetting, options SettingOptions,
) (result DirectoryChange, err error) {
	wanted.Transport = cmp.Or(wanted.Transport, iam.LDAPOverTLS)
	if err := cmp.Or(wanted.Check(), iam.CheckGiven("bind password", wanted.BindPassword)); err != nil {
		return result, err
	}
	before, err := c.changeableDirectory(ctx)
	if err == nil && before.Address == "" {
		result.SupersededUsers, err = c.countUsersToSupersede(ctx)
	}
	if err == nil && before.GroupFilter != "" && wanted.GroupFilter == "" {
		_, err = c.checkNobodyEscapesDeny(ctx, "a search for groups")
	}
	isDropped := func(base string) bool { return !iam.IsUnder(base, wanted.UserBases) }
	narrows := slices.ContainsFunc(before.UserBases, isDropped)
	if err == nil && narrows {
		err = c.checkNobodyIsLeftOutside(ctx, wanted.UserBases)
	}
	if err != nil {
		return result, err
	}
	setting := wire.LDAPSetting(wanted)
	applied, err := c.sendSetting(ctx, wire.SetSettings, setting)
	if errors.Is(err, iam.InvalidInput) || errors.Is(err, iam.ErrNotFound) {
		return result, iam.Errorf(iam.InvalidInput, "the setting was refused: %v", err).
			WithHint("%s", directoryRefusalHint(err.Error()))
	}
	if err != nil {
		return result, err
	}
	result.LDAPSetting = setting.LDAP()
	// No server returns a password, so it may always be a new one.
	change := SettingChange{Changed: true, RestartRequired: !applied}
	result.SettingChange, err = c.putInForce(ctx, change, options, func(ctx context.Context) (bool, error) {
		return c.directoryInForce(ctx, func(now iam.LDAPSetting) bool { return sameDirectory(now, wanted) })
	})
	sameSearch := before.GroupFilter == result.GroupFilter && slices.Equal(before.GroupBases, result.GroupBases)
	var effects []string
	if before.GroupFilter != "" && wanted.GroupFilter != "" && !sameSearch {
		effects = append(effects, "a group that the new search does not find no longer binds its members, even by a Deny")
	}
	if narrows {
		effects = append(effects, "sessions of people outside the new user bases can work until they expire")
	}
	result.Effect = strings.Join(effects, "; ")
	return result, err
}

// checkNobodyIsLeftOutside refuses user bases that leave out somebody with a policy or key. MinIO would go on serving
// their credentials, hide them from its listings, and refuse to detach their policies.
func (c *Client) checkNobodyIsLeftOutside(ctx context.Context, bases []string) error {
	people, err := c.listedLDAPUsers(ctx)
	var outside []string
	for _, person := range people {
		if !iam.IsUnder(person.Name, bases) {
			outside = append(outside, person.Name)
		}
	}
	if len(outside) == 0 {
		return unlessDenied(err)
	}
	return iam.Errorf(iam.Conflict, "outside the new user bases, these would keep policies or keys out of reach: %s",
		phrase.Some(iam.NameSet(outside), namesShown)).
		WithHint("Revoke their sessions, remove their keys and detach their policies first. " +
			"If the directory is gone, run rcadm ldap remove.")
}

func directoryRefusalHint(reason string) string {
	switch {
	case strings.Contains(reason, "x509:"):
		return "Use the name that the certificate holds, and put its issuer in MinIO's folder certs/CAs."
	case strings.Contains(reason, "either ServerName or InsecureSkipVerify"):
		return "This release of MinIO cannot check a certificate after StartTLS. Use the transport tls, usually on 636."
	case strings.Contains(reason, "Network Error"):
		return "The server itself must reach the directory, by a transport that suits the port: " +
			"usually tls on 636, and starttls on 389."
	default:
		return "The server must be able to search the directory as that account."
	}
}

// countUsersToSupersede refuses a caller who is one of them, and so could not undo the change.
func (c *Client) countUsersToSupersede(ctx context.Context) (int, error) {
	var caller Identity
	var users []iam.User
	err := parallel.All(
		func() (err error) { caller, err = c.identity(ctx); return err },
		func() (err error) { users, err = c.Users(ctx); return unlessDenied(err) },
	)
	for _, user := range users {
		if user.Name == caller.User {
			return 0, iam.Errorf(iam.Conflict, "with a directory, local users such as %s lose all their rights",
				caller.User).WithHint("Run this as root.")
		}
	}
	return len(users), err
}

// directoryInForce reports whether the server has started with a setting that fits, and has loaded its users by it.
func (c *Client) directoryInForce(ctx context.Context, fits func(iam.LDAPSetting) bool) (bool, error) {
	now, err := c.directorySetting(ctx)
	if err != nil || !fits(now.LDAPSetting) {
		return false, err
	}
	c.directory.Store(nil)
	has, err := c.HasDirectory(ctx)
	return has == (now.Address != ""), err
}
