// Where `willow run` writes outputs.
#pragma once

#include "feed.hpp"

namespace willow::cli {

/// A tensor's name with nothing in it that a file system or a shell would trip on.
std::string fileStem(std::string_view name);

class Saver {
 public:
  void declare(CommandLine& line);
  bool isWanted() const { return !destination_.empty(); }

  /// Makes the outputs pictures if they are to be saved as such. `runs` has the files of a folder that is fed.
  void prepare(ModelArguments& model, const Paths& runs);
  /// Sees to it that no source is replaced, and that the report is not.
  void spare(const Paths& sources, const std::filesystem::path& report);
  /// `source` names the run, if it is one of several.
  void save(const Engine& engine, const NamedTensors& outputs, const std::filesystem::path& source = {});

 private:
  bool isOnePicture() const;
  bool isOneFile() const;
  std::filesystem::path newPath(const std::string& stem, std::string_view extension);
  void savePictures(const Tensor& pictures, const std::string& stem);

  std::filesystem::path destination_;
  /// Of pictures.
  std::string extension_;
  std::set<std::filesystem::path> sources_, written_;
  /// How many of the runs' files have each stem.
  std::map<std::string, int> stems_;
  bool watchesRange_ = false;
};

}  // namespace willow::cli
