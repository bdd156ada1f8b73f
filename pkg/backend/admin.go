package backend

// withMinIOAdmin adds how the oldest supported MinIO behaves in its admin and STS APIs.
func withMinIOAdmin(t Traits) Traits {
	t.Routes = RouteTraits{
		SlowSealedReplies: true,
		// MinIO's own "ready" route answers 200 before it has begun to load identities.
		HealthChecks:         []string{"/minio/health/cluster"},
		HealthyBeforeLoading: true,
		Version:              VersionInAdminInfo,
	}
	t.Import = ImportTraits{EnablesDisabled: true}
	t.Names = minioNames()
	t.Users = UserTraits{HidesDisabled: true}
	t.Keys = KeyTraits{
		UpdateDropsPolicy: true, HidesEmptyPolicy: true, NarrowedCallerMayWiden: true,
		BoundsLifetime: true, CannotClearLabels: true,
	}
	t.Sessions = SessionTraits{HidesAfterRestart: true, RevokesByImport: true, SurviveUserRemoval: true}
	t.Federation = FederationTraits{
		Directory: true, Plugin: true, PluginTokenInQuery: true, PluginIgnoresPolicy: true,
		NeedsRoleARN: true, DeletesRolePolicies: true, SkipsMissingRolePolicies: true, KeepsClaimedRights: true,
		IgnoresIssuer: true, IgnoresOtherAudiences: true, AcceptsAuthorizedParty: true,
		ReadsNamesAsPaths:   true,
		LatestSignInDecides: true, SharesProviderKeys: true, ClientSecretSignsTokens: true,
		OneClaim: true, PrefixesClaimName: true, SplitsClaimItems: true, ListsOpenIDKeysApart: true,
	}
	t.Settings = SettingsTraits{
		ProvidersAsText: true, SplitsAtKeyNames: true, NeedsRestart: true, RestartsItself: true, SiteRegion: true,
	}
	return t
}

func addRevokeRoute(t *Traits) { t.Sessions.RevokesByImport = false }

// withRustFSAdmin adds how the oldest supported RustFS behaves in its admin and STS APIs.
func withRustFSAdmin(t Traits) Traits {
	t.Routes = RouteTraits{
		PlainAdminAPI: true,
		// 1.0.0-rc.3 calls itself ready while it still answers S3 requests with 503.
		HealthChecks: []string{"/health/ready", "/"},
		Version:      VersionInHealth,
	}
	t.Import = ImportTraits{ReportsOnFirstRoute: true}
	t.Names = rustfsNames()
	t.Users = UserTraits{AttachesWithoutLock: true, MayTakeSessionName: true, SecondFactor: true}
	t.Keys = KeyTraits{
		NarrowedCallerMayWiden: true, MayTakeUserName: true, OnlyOwnerMayEdit: true, CannotRemoveExpiry: true,
		FailsOnUserName: true,
	}
	t.Sessions = SessionTraits{HidesPolicy: true, RevokesOpenIDApart: true}
	t.Federation = FederationTraits{
		DeletesRolePolicies: true, OneProviderPerIssuer: true, FoldsClaimCase: true, MayRefuseUnknownPolicies: true,
		HashesSubjectWithLengths: true, KeepsClaimedRights: true, KeepsRoleRights: true,
	}
	t.Settings = SettingsTraits{NeedsRestart: true}
	return t
}

func scopeKeysToCaller(t *Traits) { t.Keys.OnlyRootCreatesForOthers = true }

func protectUserNames(t *Traits) { t.Keys.MayTakeUserName = false }

func addSecretRoute(t *Traits) { t.Users.SetsSecretAlone = true }

func acceptWorkloadIssuers(t *Traits) { t.Federation.HidesWorkloadIssuers = true }

// withBundledAdmin adds how the bundled server behaves in its admin and STS APIs.
func withBundledAdmin(t Traits) Traits {
	t.Routes = RouteTraits{
		PlainAdminAPI: true, ExactErrors: true, IndexesEntities: true, Backup: true, Usage: true,
		HealthChecks: []string{"/health/ready"}, Version: VersionInHeader,
	}
	t.Import = ImportTraits{OmitsFederatedKeys: true, ZipComment: BundledZipComment}
	t.Names = bundledNames()
	t.Users = UserTraits{SetsSecretAlone: true, HoldsNothingForFreeNames: true}
	// It bounds a key's life as MinIO does, so that a script that passes here passes there.
	t.Keys = KeyTraits{BoundsLifetime: true, OnlyRootCreatesForOthers: true}
	t.Sessions = SessionTraits{ListsFederated: true, CountsRevoked: true}
	t.Federation = FederationTraits{Plugin: true, ChecksSubjects: true}
	return t
}

// BundledZipComment tells the bundled server's export from MinIO's, which has the same members and built-in policies.
const BundledZipComment = "rcadm"

// all returns a change that makes each of the changes.
func all(changes ...func(*Traits)) func(*Traits) {
	return func(t *Traits) {
		for _, apply := range changes {
			apply(t)
		}
	}
}
