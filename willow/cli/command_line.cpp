// This is the only user of Boost's program_options, which is slow to compile.
#include "command_line.hpp"

#include <fmt/ranges.h>

#include <boost/program_options.hpp>
#include <iostream>

#include "willow/text.hpp"

namespace willow::cli {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpColumns = 100;

std::string longName(const std::string& name) { return name.substr(0, name.find(',')); }

po::parsed_options split(const Arguments& arguments, const po::options_description& shown, const Manual& manual) {
  po::options_description all;
  all.add(shown).add_options()("operand", po::value<std::string>());
  po::positional_options_description positions;
  positions.add("operand", 1);
  try {
    // With abbreviations, each new option could break a command line that works today.
    const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    return po::command_line_parser(arguments).options(all).positional(positions).style(style).run();
  } catch (const po::too_many_positional_options_error&) {
    throw UsageError(std::string(manual.tooMany));
  } catch (const po::unknown_option& error) {
    Arguments known;
    for (const auto& option : shown.options()) known.push_back("--" + option->long_name());
    const std::string given = error.get_option_name(), name = given.substr(0, given.find('='));
    throw UsageError(fmt::format("there is no option '{}'{}", name, suggestion(name, known)));
  } catch (const po::error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace

void CommandLine::flag(const char* name, bool& target, const char* help) {
  option(name, "", help, [&target](const std::string&) { target = true; });
}

void CommandLine::option(const char* name, const char* value, const char* help, Setter set, bool repeats) {
  options_.push_back(
      {title_, name, value, repeats ? std::string(help) + ". May be repeated" : help, std::move(set), repeats});
}

size_t CommandLine::indexOf(const std::string& word, const Arguments& words) {
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) throw UsageError(fmt::format("takes one of {}", fmt::join(words, ", ")));
  return found - words.begin();
}

bool CommandLine::parse(const Arguments& arguments) {
  po::options_description shown(kHelpColumns);
  for (auto option = options_.begin(); option != options_.end();) {
    po::options_description group(option->group, kHelpColumns);
    if (option == options_.begin()) group.add_options()("help,h", "print this");
    for (const std::string title = option->group; option != options_.end() && option->group == title; ++option) {
      if (option->value.empty()) {
        group.add_options()(option->name.c_str(), option->help.c_str());
      } else {
        group.add_options()(option->name.c_str(), po::value<std::string>()->value_name(option->value),
                            option->help.c_str());
      }
    }
    shown.add(group);
  }
  const std::vector<po::option> parsed = split(arguments, shown, manual_).options;
  if (std::ranges::count(parsed, "help", &po::option::string_key) > 0) {
    std::cout << manual_.usage << shown << "\nExamples:\n" << manual_.examples;
    return false;
  }
  for (const po::option& given : parsed) {
    const std::string value = given.value.empty() ? "" : given.value.front();
    const auto option =
        std::ranges::find(options_, given.string_key, [](const Option& one) { return longName(one.name); });
    if (option == options_.end()) {
      operand_ = value;
      continue;
    }
    if (!given_.insert(given.string_key).second && !option->repeats)
      throw UsageError(fmt::format("--{} is given twice", given.string_key));
    try {
      option->set(value);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("--{} {}, but got '{}'", given.string_key, error.what(), value));
    }
  }
  return true;
}

}  // namespace willow::cli
