// SPDX-License-Identifier: BSD-2-Clause
#include <CLI/CLI.hpp>
#include <cctype>

#include "mrcctl/command.h"

namespace {

using namespace mrc::ctl;

// A cause can quote a file, whose bytes must not drive the terminal.
int report(const std::string& cause, int status) {
    std::string text;
    for (const unsigned char byte : cause) {
        char shown[sizeof("\\xff")];
        std::snprintf(shown, sizeof(shown), std::iscntrl(byte) ? "\\x%02x" : "%c", byte);
        text += shown;
    }
    std::fprintf(stderr, "mrcctl: %s\n", text.c_str());
    return status;
}

CLI::App* declare(CLI::App& root, const Command& command, Invocation& invocation) {
    const std::string noun(command.noun);
    CLI::App* parent = &root;
    if (!command.verb.empty()) {
        const auto known =
            root.get_subcommands([&](CLI::App* app) { return app->check_name(noun); });
        parent = known.empty() ? root.add_subcommand(noun, std::string(help_for_noun(noun)))
                               : known.front();
    }
    CLI::App* app = parent->add_subcommand(command.verb.empty() ? noun : std::string(command.verb),
                                           std::string(command.help));
    if (command.verb == "delete") {
        app->alias("del");
    }
    app->footer(command.keys);
    app->add_option("WORDS", invocation.words, std::string(command.usage))->type_name("");
    for (const Option& option : command.options) {
        const std::string name(option.name);
        const std::string help(option.help);
        const auto keep = [&invocation, name](const std::string& value) {
            invocation.options[name] = value;
        };
        if (option.value.empty()) {
            app->add_flag_callback(
                name, [keep] { keep(""); }, help);
        } else {
            app->add_option_function<std::string>(name, keep, help)
                ->type_name(std::string(option.value));
        }
    }
    return app;
}

int run(int argc, char** argv) {
    Invocation invocation;
    CLI::App root("Show and change Soft-MRC devices. With no command, sum them up.", "mrcctl");
    root.add_flag("-j,--json", invocation.json, "Print JSON");
    // Inherited, so a word such as "format" after a command is not taken for another.
    root.fallthrough()->require_subcommand(0, 1);
    const std::vector<Command> commands = all_commands();
    std::vector<CLI::App*> apps;
    for (const Command& command : commands) {
        apps.push_back(declare(root, command, invocation));
    }
    try {
        root.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return root.exit(error) == 0 ? kSuccess : kBadUsage;
    }

    for (size_t index = 0; index < commands.size(); ++index) {
        const CLI::App* noun = apps[index]->get_parent();
        const bool implied =
            commands[index].verb == "show" && noun->parsed() && noun->get_subcommands().empty();
        if (apps[index]->parsed() || implied) {
            check_word_count(commands[index], invocation.words.size());
            return commands[index].run(invocation);
        }
    }
    return summary(invocation);
}

}  // namespace

int main(int argc, char** argv) {
    try {
        return run(argc, argv);
    } catch (const BadInput& error) {
        return report(error.what(), kBadUsage);
    } catch (const std::exception& error) {
        return report(error.what(), kFailure);
    }
}
