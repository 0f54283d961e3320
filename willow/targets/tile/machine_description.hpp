// Machines as users describe them: a preset's name, a JSON file, or JSON text.
#pragma once

#include <string>

#include "willow/device_sim/codelets.hpp"

namespace willow::tile {

/// Whether a device's name is meant as one of those, rightly written or not.
bool namesMachine(const std::string& device);
bool namesFile(const std::string& device);

/// An error names the field at fault.
sim::MachineT readMachine(const std::string& device);

/// JSON with every field, which `readMachine` reads back.
std::string describeMachine(const sim::MachineT& machine);

}  // namespace willow::tile
