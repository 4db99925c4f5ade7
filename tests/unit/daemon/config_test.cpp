#include "daemon/config/config.hpp"

#include <gtest/gtest.h>

#include <array>
#include <bit>

#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace evring::daemon {
namespace {

using Numbers = std::array<std::uint32_t, sizeof(Limits) / sizeof(std::uint32_t)>;

Config parse(std::string_view text) { return parse_config(text, "file"); }
Numbers numbers_of(const Config& config) { return std::bit_cast<Numbers>(config.limits); }

TEST(Config, AnEmptyFileGivesTheStatedDefaults) {
  EXPECT_EQ(numbers_of(parse("")),
            (Numbers{262'144, 1024, 4096, 2'097'152, 64, 8192, 4096, 4096, 1024, 65'536, 255}));
  EXPECT_EQ(parse("[limits]").domain_of(7, {}), "user:7");
}

TEST(Config, EachKeySetsItsOwnLimit) {
  const Config config = parse(R"([limits]
      buffer_mib_per_domain = 11
      buffers_per_domain = 10
      name_bytes = 9
      message_bytes = 8000
      watch_queue = 7
      waits_per_domain = 6
      connections_per_domain = 5
      memory_mib = 4
      domains = 3
      clients_per_domain = 2
      events_per_domain = 1_024)");
  EXPECT_EQ(numbers_of(config), (Numbers{1024, 2, 10, 11, 3, 4, 5, 6, 7, 8000, 9}));
}

TEST(Config, MetricsAreOffWithoutAPortAndOnLoopbackWithoutAnAddress) {
  EXPECT_FALSE(parse("[metrics]").metrics.port);
  EXPECT_EQ(parse("[metrics]\nport = 9837").metrics.port, 9837);
  EXPECT_EQ(parse("[metrics]\nport = 9837").metrics.address, "127.0.0.1");
  EXPECT_EQ(parse("metrics.address = '::'").metrics.address, "::");
}

TEST(Config, TheFirstDomainThatAdmitsAUserOrOneOfItsGroupsWins) {
  const Config config = parse(R"(
      [[domain]]
      name = "first"
      users = ["root", 11]
      groups = [20]
      [[domain]]
      name = "second"
      users = [11, 12]
      groups = ["root"])");
  EXPECT_EQ(config.domain_of(0, {}), "first");
  EXPECT_EQ(config.domain_of(11, {}), "first");
  EXPECT_EQ(config.domain_of(12, {}), "second");
  EXPECT_EQ(config.domain_of(12, std::array{5U, 20U}), "first");
  EXPECT_EQ(config.domain_of(13, std::array{0U}), "second");
  EXPECT_EQ(config.domain_of(20, std::array{11U}), "user:20");
}

TEST(Config, HowAFileWasSavedOrSpacedChangesNothing) {
  for (const char* text : {
           "[limits]\ndomains = 3",
           "[limits]\r\ndomains = 3\r\n",
           "\xEF\xBB\xBF[limits]\ndomains = 3\n",
           "# größe\n\n[limits] # why\n# domains = 4\ndomains = 3 # 5\n\n",
           "  [ limits ]\t\n\tdomains\t=3  \n",
           "limits.domains = +3",
           "limits = { \"domains\" = 0x3 }",
       }) {
    EXPECT_EQ(parse(text).limits.domains, 3) << text;
  }
}

TEST(Config, EachMistakeIsNamedWithItsLine) {
  const std::string team = "[[domain]]\nname = \"team\"\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[limits]\r\n\r\nevent_per_domain = 64",
       R"(file:3: unknown key "event_per_domain"; the nearest valid key here is "events_per_domain")"},
      {"\n[Limits]", R"(file:2: unknown key "Limits"; the nearest valid key here is "limits")"},
      {team + "user = [1]", R"(file:3: unknown key "user"; the nearest valid key here is "users")"},
      {R"("a\u001B" = 1)", R"(file:1: unknown key "a?")"},
      {"memory_mib = 1", "file:1: memory_mib belongs below the line [limits]"},
      {team + "users = [1]\nmemory_mib = 1", "file:4: memory_mib belongs below the line [limits]"},
      {"[[domains]]\nname = \"team\"", "file:1: start each domain with [[domain]]"},
      {"limits = 1", "file:1: write limits as a table"},
      {"[limits]\ndomains = 1\ndomains = 2", "file:3: "},
      {"[limits]\ndomains: 1", "file:2: "},
      {"[limits]\nmemory_mib = 8G", "file:2: "},
      {"[limits]\nname_bytes = 256", "file:2: name_bytes must be a whole number from 1 to 255"},
      {"[domain]\nname = \"team\"", "file:1: start each domain with [[domain]]"},
      {"[[domain]]\nusers = [1]", "file:1: a domain needs a name"},
      {"[[domain]]\nname = \"user:0\"\nusers = [1]", "file:2: a domain needs a name"},
      {"[[domain]]\nusers = [1]\nname = \"équipe\"",
       "file:3: a domain needs a name, in quotes, of 1 to 63 characters from A-Z"},
      {"[metrics]\n#[[domain]]\nname = \"team\"", "file:3: name belongs below the line [[domain]]"},
      {"[limits]\nport = 1", "file:2: port belongs below the line [metrics]"},
      {"[metrics]\nport = 65536", "file:2: port must be a whole number from 0 to 65535"},
      {"[metrics]\naddress = \"0.0.0.0:9837\"",
       "file:2: address must be an IP address with no port"},
      {"# a\r[limits]\rdomains = 1\r",
       R"(file:1: Error while parsing comment: expected '\n' after '\r')"},
      {"[limits]\ndomains = 1\n```\n", "file:3: Error while parsing root table: expected keys"},
      {"[limits]\r\ndomains\u00A0= 1\r\n",
       R"(file:2: Error while parsing key: expected space or tab, saw '\u00A0')"},
      {"[[domain]]\nname = \u201Cteam\u201D", "file:2: Error while parsing value"},
      {"[limits]\r\ndomains: 1 # \u201Cwhy\u201D\r\n",
       "file:2: Error while parsing key-value pair"},
      {team + "users = []", "file:1: domain \"team\" admits nobody"},
      {team + "users = 1", "file:3: users must be a list"},
      {team + "users = [1,\n-1]", "file:4: users takes ids"},
      {team + "users = [4294967296]", "file:3: users takes ids"},
      {team + "groups = [\"no such group\"]", "\"no such group\""},
      {team + "users = [1]\n" + team + "users = [2]", "file:4: there is already a domain \"team\""},
  };
  for (const auto& mistake : cases) {
    EXPECT_REFUSED(parse(mistake.first), EVRING_INVALID_ARGUMENT, mistake.second) << mistake.first;
  }
  for (const char* value : {"0", "-1", "4294967297", "3.0", "\"3\"", "true", "[3]"}) {
    EXPECT_REFUSED(parse(base::concat("[limits]\ndomains = ", value)), EVRING_INVALID_ARGUMENT,
                   "file:2: domains must be a whole number");
  }
}

TEST(Config, TheDaemonChecksAFileWithoutServingAndNeverServesABadOne) {
  const test::TempDir dir;
  const std::string file = dir / "evringd.toml";
  const auto run = [&](std::vector<std::string> argv) {
    argv.insert(argv.begin(),
                {test::program_path("evringd"), "--socket", dir / "socket", "--config", file});
    const test::CommandResult result = test::run_command(argv);
    return base::concat(result.exit_code, " ", result.out, result.err);
  };
  EXPECT_EQ(run({"--check-config"}), "1 evringd: open " + file + ": No such file or directory\n");
  test::write_file(file, "[limits]\ndomains = 3\n");
  EXPECT_EQ(run({"--check-config"}), "0 " + file + " is valid\n");
  test::write_file(file, std::string("\xFF\xFE#\0", 4));
  const std::string refusal = "1 evringd: " + file + ":1: Encountered invalid utf-8 sequence\n";
  EXPECT_EQ(run({"--check-config"}), refusal);
  EXPECT_EQ(run({}), refusal);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir.path()), {}), 1);
}

}  // namespace
}  // namespace evring::daemon
